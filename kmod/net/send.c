// SPDX-License-Identifier: GPL-2.0
/* connect() and sendmsg() on a sandbox's sockets. */
#include <linux/sched/signal.h>
#include <net/inet_common.h>
#include <net/ipv6.h>
#include <net/tcp.h>
#include <net/udp.h>

#include "../limits.h"
#include "caller.h"
#include "deliver.h"
#include "send.h"

/* The flags that still mean something once the bytes are the hold's. */
#define KEPT_FLAGS	(MSG_MORE | MSG_OOB | MSG_EOR | MSG_NOSIGNAL | MSG_DONTROUTE | MSG_CONFIRM)

/* 0 once @condition holds, or the error of a call on a socket that gave up after @timeo. */
#define await(flow, condition, timeo)	\
	wait_error(wait_event_interruptible_timeout(*sk_sleep((flow)->sk), condition, timeo), timeo)

static int wait_error(long left, long timeo)
{
	if (left < 0)
		return sock_intr_errno(timeo);
	return left > 0 ? 0 : -EAGAIN;
}

static long send_timeout(const struct pbox_flow *flow, const struct msghdr *msg)
{
	return sock_sndtimeo(flow->sk, msg->msg_flags & MSG_DONTWAIT);
}

static int parse_name(const struct sock *sk, int family, const void *name, int len,
		      struct pbox_dest *dest)
{
	const struct sockaddr_in6 *in6 = name;
	const struct sockaddr_in *in = name;

	if (len < (family == AF_INET6 ? SIN6_LEN_RFC2133 : (int)sizeof(*in)))
		return -EINVAL;
	if (family == AF_INET6)
		dest->addr = in6->sin6_addr;
	else
		ipv6_addr_set_v4mapped(in->sin_addr.s_addr, &dest->addr);
	dest->port = ntohs(in->sin_port);
	dest->proto = sk->sk_protocol;
	dest->prefix = PBOX_PREFIX_ALL;
	return 0;
}

/* Addresses the send to the very destination that the hold shows. */
static void pin_name(const struct sock *sk, struct pbox_hold *hold, const void *name, int len)
{
	struct pbox_send *send = pbox_send_of(hold);
	const struct sockaddr_in6 *given = name;

	send->name.in.sin_family = sk->sk_family;
	send->name.in.sin_port = htons(hold->dest.port);
	if (sk->sk_family == AF_INET) {
		send->name.in.sin_addr.s_addr = hold->dest.addr.s6_addr32[3];
		send->name_len = sizeof(send->name.in);
		return;
	}
	send->name.in6.sin6_addr = hold->dest.addr;
	send->name_len = sizeof(send->name.in6);
	if (given && len >= (int)sizeof(*given) && given->sin6_family == AF_INET6)
		send->name.in6.sin6_scope_id = given->sin6_scope_id;
}

/*
 * A wait that a signal or the freezer ends leaves its hold parked on the flow, in
 * the queue still.  If the thread's next send there is the same, it goes on with
 * that hold.  Otherwise the hold is cancelled.
 */
static void park(struct pbox_flow *flow, struct pbox_hold *hold)
{
	struct pbox_send *send = pbox_send_of(hold);

	send->thread = task_pid_nr(current);
	spin_lock_bh(&flow->lock);
	list_add(&send->node, &flow->parked);
	spin_unlock_bh(&flow->lock);
}

static struct pbox_hold *unpark(struct pbox_flow *flow)
{
	struct pbox_hold *hold = NULL;
	struct pbox_send *send;

	if (list_empty(&flow->parked))
		return NULL;
	spin_lock_bh(&flow->lock);
	list_for_each_entry(send, &flow->parked, node) {
		if (send->thread == task_pid_nr(current)) {
			list_del_init(&send->node);
			hold = pbox_hold_of(send);
			break;
		}
	}
	spin_unlock_bh(&flow->lock);
	return hold;
}

/* Takes NULL. */
static void discard(struct pbox_hold *hold)
{
	if (!hold)
		return;
	pbox_hold_cancel(hold);
	pbox_hold_put(hold);
}

/* If @iter starts with the payload, moves past it. */
static bool skip_payload(const struct pbox_hold *hold, struct iov_iter *iter)
{
	size_t done = 0, size, got;
	u8 buf[256];

	while (done < hold->length) {
		size = min(hold->length - done, sizeof(buf));
		got = copy_from_iter(buf, size, iter);
		if (got < size || memcmp(buf, hold->payload + done, size)) {
			iov_iter_revert(iter, done + got);
			return false;
		}
		done += size;
	}
	return true;
}

static struct pbox_hold *resume(struct pbox_flow *flow, const struct pbox_dest *dest,
				struct msghdr *msg, u32 length)
{
	struct pbox_hold *hold = unpark(flow);

	if (hold && send_timeout(flow, msg) && hold->length == length &&
	    pbox_dest_equal(&hold->dest, dest) && skip_payload(hold, &msg->msg_iter))
		return hold;
	discard(hold);
	return NULL;
}

static struct pbox_hold *copy_in(struct pbox_flow *flow, const struct pbox_dest *dest,
				 struct msghdr *msg, u32 length)
{
	struct pbox_hold *hold;
	struct pbox_send *send;

	hold = pbox_send_new(flow, PBOX_HOLD_SEND, dest, length, msg->msg_controllen);
	if (IS_ERR(hold))
		return hold;
	if (!copy_from_iter_full(hold->payload, length, &msg->msg_iter)) {
		pbox_hold_put(hold);
		return ERR_PTR(-EFAULT);
	}
	send = pbox_send_of(hold);
	send->flags = msg->msg_flags & KEPT_FLAGS;
	if (send->control_len)
		memcpy(send->control, msg->msg_control, send->control_len);
	if (!pbox_flow_is_stream(flow))
		pin_name(flow->sk, hold, msg->msg_name, msg->msg_namelen);
	return hold;
}

/* Consumes @hold. */
static int wait_and_transmit(struct pbox_flow *flow, struct pbox_hold *hold, long timeo, bool begun)
{
	int ret = 0;

	if (READ_ONCE(hold->state) == PBOX_HOLD_NEW)
		ret = pbox_hold_submit(hold, &flow->sender);
	if (ret) {
		pbox_hold_put(hold);
		return ret;
	}
	ret = await(flow, pbox_hold_settled(hold), timeo) ?: pbox_send_error(hold) ?:
	      pbox_transmit(flow, hold, 0);

	if (fatal_signal_pending(current))
		discard(hold);
	else if (ret == -ERESTARTSYS || ret == -EINTR || ret == -EAGAIN || (ret == -EPERM && begun))
		/* A call that has @begun returns a count, so the next one must get the error. */
		park(flow, hold);
	else
		pbox_hold_put(hold);
	return ret;
}

/* Holds the next @length bytes of @msg, and ends the flow's being busy unless it defers them. */
static int hold_bytes(struct pbox_flow *flow, const struct pbox_dest *dest, struct msghdr *msg,
		      u32 length, bool begun)
{
	long timeo = send_timeout(flow, msg);
	struct pbox_hold *hold;
	int ret;

	hold = resume(flow, dest, msg, length) ?: copy_in(flow, dest, msg, length);
	if (IS_ERR(hold)) {
		ret = PTR_ERR(hold);
	} else {
		if (timeo)
			ret = wait_and_transmit(flow, hold, timeo, begun);
		else
			ret = pbox_defer(flow, hold) ?: (int)length;
		iov_iter_revert(&msg->msg_iter, length - max(ret, 0));
	}
	if (pbox_flow_is_stream(flow) && (timeo || ret < 0))
		pbox_flow_idle(flow);
	return ret;
}

/* The caller of a zero-copy send waits to be told that its pages are free.  They are at once. */
static struct ubuf_info *copied_notice(struct sock *sk, const struct msghdr *msg, u32 length)
{
	struct ubuf_info *notice;

	if (!(msg->msg_flags & MSG_ZEROCOPY) || msg->msg_ubuf || !length ||
	    !sock_flag(sk, SOCK_ZEROCOPY))
		return NULL;
	notice = msg_zerocopy_realloc(sk, length, NULL);
	if (!notice)
		return ERR_PTR(-ENOBUFS);
	uarg_to_msgzc(notice)->zerocopy = 0;
	return notice;
}

static void give_notice(struct ubuf_info *notice, struct msghdr *msg, int ret)
{
	if (!notice)
		return;
	if (ret < 0) {
		net_zcopy_put_abort(notice, true);
		return;
	}
	net_zcopy_put(notice);
	/* One notice for each call, however many holds it makes. */
	msg->msg_flags &= ~MSG_ZEROCOPY;
}

/* The release keeps a user's readings of the peer before the next aim(). */
static void end_use(struct pbox_flow *flow)
{
	atomic_dec_return_release(&flow->users);
}

/* Gives the stream a new peer.  Needs the socket's lock; on success the caller is a user. */
static int aim(struct pbox_flow *flow, const struct pbox_dest *dest, unsigned int syns)
{
	bool inside = pbox_flow_is_inside(flow, dest);
	int err = -EALREADY;

	spin_lock_bh(&flow->lock);
	if (!flow->busy && !atomic_cmpxchg(&flow->users, 0, -1)) {
		flow->peer = *dest;
		flow->inside = inside;
		flow->ruling.reported = false;
		WRITE_ONCE(flow->allowed_in, 0);
		flow->syn_sent = false;
		WRITE_ONCE(flow->syn_dropped, false);
		WRITE_ONCE(flow->cut, false);
		WRITE_ONCE(flow->opened, false);
		atomic64_set(&flow->approved, syns);
		atomic_set_release(&flow->users, 1);
		err = 0;
	}
	spin_unlock_bh(&flow->lock);
	return err;
}

void pbox_stream_accepted(struct pbox_flow *flow)
{
	struct pbox_dest peer;

	lock_sock(flow->sk);
	pbox_sock_peer(flow->sk, &peer);
	if (!aim(flow, &peer, 0)) {
		/* The backstop let its handshake by. */
		WRITE_ONCE(flow->opened, !flow->inside);
		end_use(flow);
	}
	release_sock(flow->sk);

	/* A rule may have denied the peer since then. */
	mutex_lock(&flow->net->lock);
	pbox_flow_review(flow);
	mutex_unlock(&flow->net->lock);
}

static bool claim(struct pbox_flow *flow, bool connecting)
{
	bool idle;

	spin_lock_bh(&flow->lock);
	idle = !flow->busy;
	if (idle) {
		WRITE_ONCE(flow->busy, true);
		WRITE_ONCE(flow->connecting, connecting);
	}
	spin_unlock_bh(&flow->lock);
	return idle;
}

/* Always deferred: a connection goes on being made when its caller is interrupted. */
static int hold_connect(struct pbox_flow *flow, const struct sockaddr *addr, int len)
{
	struct pbox_hold *hold = pbox_send_new(flow, PBOX_HOLD_CONNECT, &flow->peer, 0, 0);
	int err;

	if (IS_ERR(hold))
		return PTR_ERR(hold);
	pin_name(flow->sk, hold, addr, len);
	if (!claim(flow, true)) {
		pbox_hold_put(hold);
		return -EALREADY;
	}
	err = pbox_defer(flow, hold);
	if (err)
		pbox_flow_idle(flow);
	return err;
}

int pbox_stream_await_connect(struct pbox_flow *flow, long timeo)
{
	/* Pairs with the release in pbox_flow_idle(). */
	return await(flow, !smp_load_acquire(&flow->connecting), timeo);
}

/* Returns 0 if the kernel's connect() may start it, PBOX_ASK if it is held, or an error. */
static int start_connect(struct pbox_flow *flow, const struct sockaddr *addr, int len)
{
	struct sock *sk = flow->sk;
	struct pbox_dest dest;
	bool under_way;
	int ret;

	ret = parse_name(sk, sk->sk_family, addr, len, &dest);
	if (!ret && addr->sa_family != sk->sk_family)
		ret = -EAFNOSUPPORT;

	mutex_lock(&flow->mutex);
	lock_sock(sk);
	under_way = flow->sock->state != SS_UNCONNECTED || sk->sk_state != TCP_CLOSE;
	if (!under_way && !ret)
		ret = aim(flow, &dest, 1);
	release_sock(sk);
	mutex_unlock(&flow->mutex);
	if (under_way || ret)
		return under_way ? 0 : ret;

	if (!flow->inside) {
		/* Nothing listens on port 0, and a rule made from it would mean every port. */
		ret = dest.port ? pbox_flow_decide(flow, &dest) : -ECONNREFUSED;
		if (!ret)
			ret = pbox_caller_note(flow);
		if (!ret)
			WRITE_ONCE(flow->opened, true);
		else if (ret == PBOX_ASK)
			ret = hold_connect(flow, addr, len) ?: PBOX_ASK;
	}
	end_use(flow);
	return ret;
}

/*
 * Racing threads can make the kernel's connect() start a connection that was not
 * decided here.  The backstop drops its SYN.
 */
int pbox_stream_connect(struct pbox_flow *flow, struct sockaddr *addr, int len, int flags)
{
	long timeo = sock_sndtimeo(flow->sk, flags & O_NONBLOCK);
	int ret;

	if (len < (int)sizeof(addr->sa_family))
		return -EINVAL;
	if (addr->sa_family == AF_UNSPEC) {
		pbox_abandon_connect(flow);
	} else if (READ_ONCE(flow->connecting)) {
		/* The caller may have been woken by the very connect() that the work is making. */
		mutex_lock(&flow->mutex);
		mutex_unlock(&flow->mutex);
		ret = pbox_stream_await_connect(flow, timeo);
		if (ret)
			return ret == -EAGAIN ? -EALREADY : ret;
	} else {
		ret = start_connect(flow, addr, len);
		if (ret == PBOX_ASK)
			ret = timeo ? pbox_stream_await_connect(flow, timeo) : -EAGAIN;
		if (ret)
			return ret == -EAGAIN ? -EINPROGRESS : ret;
	}
	return pbox_connect(flow, addr, len, flags);
}

static bool become_user(struct pbox_flow *flow)
{
	/* Pairs with the release in pbox_flow_idle(). */
	if (smp_load_acquire(&flow->busy))
		return false;
	if (unlikely(!atomic_inc_unless_negative(&flow->users))) {
		/* This waits for aim(). */
		spin_lock_bh(&flow->lock);
		atomic_inc(&flow->users);
		spin_unlock_bh(&flow->lock);
	}
	return true;
}

static noinline int await_turn(struct pbox_flow *flow, long timeo)
{
	return await(flow, become_user(flow), timeo);
}

/* A send that the stack would refuse should trouble no operator. */
static int check_stream(struct pbox_flow *flow, const struct msghdr *msg)
{
	struct sock *sk = flow->sk;
	int state = BIT(READ_ONCE(sk->sk_state));

	if (msg->msg_controllen)
		return -EOPNOTSUPP;
	if (READ_ONCE(sk->sk_err) || READ_ONCE(sk->sk_shutdown) & SEND_SHUTDOWN ||
	    state & (TCPF_CLOSE | TCPF_LISTEN))
		return sk_stream_error(sk, msg->msg_flags, -EPIPE);
	return state & TCPF_SYN_SENT && !send_timeout(flow, msg) ? -EAGAIN : 0;
}

static int hold_stream(struct pbox_flow *flow, struct msghdr *msg, u32 length, bool begun)
{
	long timeo = send_timeout(flow, msg);
	struct ubuf_info *notice;
	int ret;

	ret = check_stream(flow, msg);
	if (ret)
		return ret;
	notice = copied_notice(flow->sk, msg, length);
	if (IS_ERR(notice))
		return PTR_ERR(notice);
	ret = await(flow, claim(flow, false), timeo) ?:
	      hold_bytes(flow, &flow->peer, msg, length, begun);
	give_notice(notice, msg, ret);
	return ret;
}

/* Out of line, so that most sends save no register for it. */
static noinline int send_stream(struct pbox_flow *flow, struct msghdr *msg)
{
	int ret, done = 0;
	u32 length;

	do {
		length = min_t(size_t, msg_data_left(msg), PBOX_PAYLOAD_MAX);
		/* With no peer the sock has never connected, and the stack says so. */
		ret = flow->inside || !flow->peer.proto ? 0 : pbox_flow_decide(flow, &flow->peer);
		if (ret != PBOX_ASK || !length) {
			discard(unpark(flow));
			if (ret >= 0)
				ret = pbox_stream_transmit(flow, msg);
			return ret < 0 ? done ?: ret : done + ret;
		}
		ret = hold_stream(flow, msg, length, done);
		if (ret < 0)
			return done ?: ret;
		done += ret;
	} while (ret == length && msg_data_left(msg) && send_timeout(flow, msg));
	return done;
}

int pbox_stream_send(struct pbox_flow *flow, struct msghdr *msg)
{
	int ret;

	/* As when the sysctl turns it off. */
	if (msg->msg_flags & MSG_FASTOPEN)
		return -EOPNOTSUPP;
	if (READ_ONCE(flow->shut))
		return sk_stream_error(flow->sk, msg->msg_flags, -EPIPE);
	ret = become_user(flow) ? 0 : await_turn(flow, send_timeout(flow, msg));
	if (ret)
		return ret;
	if ((flow->inside || pbox_stream_is_allowed(flow)) && list_empty(&flow->parked))
		ret = pbox_stream_transmit(flow, msg);
	else
		ret = send_stream(flow, msg);
	end_use(flow);
	return ret;
}

/* The work has every capability, so it passes on only what needs none and adds no bytes. */
static bool is_plain_control(const struct cmsghdr *cmsg)
{
	int type = cmsg->cmsg_type;

	switch (cmsg->cmsg_level) {
	case SOL_IP:
		return type == IP_TOS || type == IP_TTL || type == IP_PKTINFO;
	case SOL_IPV6:
		return type == IPV6_TCLASS || type == IPV6_HOPLIMIT || type == IPV6_PKTINFO ||
		       type == IPV6_DONTFRAG;
	case SOL_UDP:
		return type == UDP_SEGMENT;
	default:
		return false;
	}
}

static int check_datagram(struct pbox_flow *flow, const struct pbox_dest *dest, struct msghdr *msg)
{
	size_t headers = sizeof(struct udphdr);
	struct sock *sk = flow->sk;
	struct cmsghdr *cmsg;

	if (ipv6_addr_v4mapped(&dest->addr))
		headers += sizeof(struct iphdr);
	if (msg_data_left(msg) > U16_MAX - headers)
		return -EMSGSIZE;
	if (!dest->port)
		return -EINVAL;
	/* A datagram that is built by several calls is not one that a hold could show. */
	if (msg->msg_flags & (MSG_MORE | MSG_OOB | MSG_PROBE) || udp_test_bit(CORK, sk) ||
	    READ_ONCE(udp_sk(sk)->pending))
		return -EOPNOTSUPP;
	if (msg->msg_controllen > PBOX_CONTROL_MAX)
		return -ENOBUFS;
	for_each_cmsghdr(cmsg, msg) {
		if (!CMSG_OK(msg, cmsg))
			return -EINVAL;
		if (!is_plain_control(cmsg))
			return -EOPNOTSUPP;
	}
	if (READ_ONCE(flow->shut) || READ_ONCE(sk->sk_shutdown) & SEND_SHUTDOWN)
		return -EPIPE;
	return sock_error(sk) ?: inet_send_prepare(sk);
}

/* As udp_sendmsg() and udpv6_sendmsg() read it.  -EDESTADDRREQ if there is none. */
static int datagram_dest(const struct sock *sk, const struct msghdr *msg, struct pbox_dest *dest)
{
	const struct sockaddr *name = msg->msg_name;
	int family = AF_UNSPEC;

	if (name) {
		if (msg->msg_namelen < (int)sizeof(name->sa_family))
			return -EINVAL;
		family = name->sa_family;
		if (family == AF_UNSPEC && sk->sk_family == AF_INET)
			family = AF_INET;
	}
	if (family == AF_INET || family == sk->sk_family)
		return parse_name(sk, family, name, msg->msg_namelen, dest);
	if (family != AF_UNSPEC)
		return -EAFNOSUPPORT;
	if (READ_ONCE(sk->sk_state) != TCP_ESTABLISHED)
		return -EDESTADDRREQ;
	pbox_sock_peer(sk, dest);
	return 0;
}

/*
 * A cork or a racing connect() can send a datagram elsewhere than was decided
 * here.  The backstop judges it by where it really goes.
 */
int pbox_datagram_send(struct pbox_flow *flow, struct msghdr *msg)
{
	size_t length = msg_data_left(msg);
	struct ubuf_info *notice;
	struct pbox_dest dest;
	int ret;

	ret = datagram_dest(flow->sk, msg, &dest);
	if (ret == -EDESTADDRREQ)
		ret = 0;
	else if (!ret && !pbox_flow_is_inside(flow, &dest))
		ret = pbox_flow_decide(flow, &dest);
	if (ret != PBOX_ASK) {
		discard(unpark(flow));
		return ret ?: flow->inet->sendmsg(flow->sock, msg, length);
	}

	ret = check_datagram(flow, &dest, msg);
	if (ret)
		return ret;
	notice = copied_notice(flow->sk, msg, length);
	if (IS_ERR(notice))
		return PTR_ERR(notice);
	ret = hold_bytes(flow, &dest, msg, length, false);
	give_notice(notice, msg, ret);
	return ret;
}
