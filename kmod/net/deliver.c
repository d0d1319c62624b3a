// SPDX-License-Identifier: GPL-2.0
/* Transmits approved holds, and finishes what a socket's user did not wait for. */
#include <linux/module.h>
#include <net/tcp.h>

#include "deliver.h"

/* How often to look whether a closed socket's connection has ended. */
#define ORPHAN_POLL	HZ

struct pbox_hold *pbox_send_new(struct pbox_flow *flow, enum pbox_hold_kind kind,
				const struct pbox_dest *dest, u32 length, size_t control_len)
{
	struct pbox_hold *hold;
	struct pbox_send *send;

	hold = pbox_hold_new(flow->net, kind, dest, length,
			     struct_size(send, control, control_len));
	if (IS_ERR(hold))
		return hold;
	send = pbox_send_of(hold);
	INIT_LIST_HEAD(&send->node);
	send->control_len = control_len;
	return hold;
}

int pbox_send_error(const struct pbox_hold *hold)
{
	if (hold->outcome != PBOX_OUTCOME_CANCELLED || READ_ONCE(hold->net->stopped))
		return hold->outcome == PBOX_OUTCOME_APPROVED ? 0 : -EPERM;
	return hold->kind == PBOX_HOLD_CONNECT ? -ECONNRESET : -EPIPE;
}

static void raise_error(struct sock *sk, int err)
{
	WRITE_ONCE(sk->sk_err, -err);
	sk_error_report(sk);
}

int pbox_connect(struct pbox_flow *flow, struct sockaddr *addr, int len, int flags)
{
	int err = flow->inet->connect(flow->sock, addr, len, flags);

	return err == -ECONNREFUSED && READ_ONCE(flow->syn_dropped) ? -EPERM : err;
}

int pbox_stream_transmit(struct pbox_flow *flow, struct msghdr *msg)
{
	size_t size = msg_data_left(msg);
	int ret;

	atomic64_add(size, &flow->approved);
	ret = flow->inet->sendmsg(flow->sock, msg, size);
	if (ret < 0 || ret < size)
		atomic64_sub(size - max(ret, 0), &flow->approved);
	return ret;
}

static int datagram_transmit(struct pbox_flow *flow, const struct pbox_hold *hold,
			     struct msghdr *msg)
{
	struct pbox_ticket ticket = { .task = current, .hold = hold };
	/* The failure of an earlier datagram is for the user, and must not stop this one. */
	int earlier = sock_error(flow->sk);
	int ret;

	spin_lock_bh(&flow->lock);
	list_add(&ticket.node, &flow->tickets);
	spin_unlock_bh(&flow->lock);

	ret = flow->inet->sendmsg(flow->sock, msg, hold->length);

	spin_lock_bh(&flow->lock);
	list_del(&ticket.node);
	spin_unlock_bh(&flow->lock);
	if (earlier)
		raise_error(flow->sk, earlier);
	return ret;
}

int pbox_transmit(struct pbox_flow *flow, struct pbox_hold *hold, unsigned int flags)
{
	struct pbox_send *send = pbox_send_of(hold);
	struct kvec rest = { hold->payload + send->sent, hold->length - send->sent };
	struct msghdr msg = {
		.msg_name = send->name_len ? &send->name : NULL,
		.msg_namelen = send->name_len,
		.msg_control = send->control,
		.msg_controllen = send->control_len,
		.msg_flags = send->flags | flags,
	};
	int ret;

	if (READ_ONCE(flow->net->stopped))
		return -EPERM;
	iov_iter_kvec(&msg.msg_iter, ITER_SOURCE, &rest, 1, rest.iov_len);
	if (pbox_flow_is_stream(flow))
		ret = pbox_stream_transmit(flow, &msg);
	else
		ret = datagram_transmit(flow, hold, &msg);
	if (ret > 0)
		WRITE_ONCE(send->sent, send->sent + ret);
	return ret;
}

void pbox_flow_idle(struct pbox_flow *flow)
{
	bool was_connecting;

	spin_lock_bh(&flow->lock);
	was_connecting = flow->connecting;
	/* Whoever sees either of these clear must see what became of the sock. */
	smp_store_release(&flow->connecting, false);
	/* As above. */
	smp_store_release(&flow->busy, false);
	spin_unlock_bh(&flow->lock);

	/* Pairs with skwq_has_sleeper(), in the wake-up that ends the handshake. */
	smp_mb();
	/* Until then no one is woken: io_uring would connect again, and fail on EALREADY. */
	if (was_connecting && READ_ONCE(flow->sk->sk_state) == TCP_SYN_SENT)
		return;
	flow->sk->sk_state_change(flow->sk);
	rcu_read_lock();
	sk_wake_async(flow->sk, SOCK_WAKE_IO, POLL_OUT);
	rcu_read_unlock();
}

static void hold_settled(struct pbox_sender *sender, struct pbox_hold *hold)
{
	struct pbox_flow *flow = container_of(sender, struct pbox_flow, sender);
	struct pbox_send *send = pbox_send_of(hold);

	if (!send->deferred) {
		flow->sk->sk_state_change(flow->sk);
		return;
	}
	spin_lock_bh(&flow->lock);
	list_add_tail(&send->node, &flow->ready);
	spin_unlock_bh(&flow->lock);
	pbox_flow_schedule(flow, 0);
}

/* Takes back from the work a send that is refused already, so that its call can fail. */
static int reclaim_refused(struct pbox_flow *flow, struct pbox_hold *hold)
{
	struct pbox_send *send = pbox_send_of(hold);
	int err = 0;

	spin_lock_bh(&flow->lock);
	if (!list_empty(&send->node))
		err = pbox_send_error(hold);
	if (err)
		list_del(&send->node);
	spin_unlock_bh(&flow->lock);
	return err;
}

int pbox_defer(struct pbox_flow *flow, struct pbox_hold *hold)
{
	int err = -ENOMEM;

	pbox_send_of(hold)->deferred = true;
	mutex_lock(&flow->mutex);
	/* Now, since close() cannot fail. */
	if (!flow->heir)
		flow->heir = sock_alloc();
	if (flow->heir)
		err = pbox_hold_submit(hold, &flow->sender) ?: reclaim_refused(flow, hold);
	if (!err)
		flow->nr_deferred++;
	mutex_unlock(&flow->mutex);
	if (err)
		pbox_hold_put(hold);
	return err;
}

/* A failure leaves the socket as a refused connection does, for connect() or SO_ERROR to find. */
static void deliver_connect(struct pbox_flow *flow, struct pbox_hold *hold)
{
	struct pbox_send *send = pbox_send_of(hold);
	int err = pbox_send_error(hold);
	struct sock *sk = flow->sk;

	if (flow->closed)
		return;
	if (!err && READ_ONCE(flow->cut))
		err = -EPERM;
	if (!err) {
		WRITE_ONCE(flow->opened, true);
		err = pbox_connect(flow, &send->name.any, send->name_len, O_NONBLOCK);
	}
	lock_sock(sk);
	if (!err && flow->sock->state == SS_CONNECTED) {
		/* The user's next connect() is the one to learn of the success. */
		flow->sock->state = SS_CONNECTING;
	} else if (err && err != -EINPROGRESS && sk->sk_state == TCP_CLOSE) {
		flow->sock->state = SS_CONNECTING;
		WRITE_ONCE(sk->sk_shutdown, SHUTDOWN_MASK);
		raise_error(sk, err);
	}
	release_sock(sk);
}

static int room_appeared(struct wait_queue_entry *entry, unsigned int mode, int sync, void *key)
{
	/* The work itself raises errors, and must not wake itself by that. */
	if (key_to_poll(key) != EPOLLERR)
		pbox_flow_schedule(container_of(entry, struct pbox_flow, room), 0);
	return 0;
}

static bool awaits_room(const struct pbox_flow *flow)
{
	return flow->room.private;
}

static void await_room(struct pbox_flow *flow)
{
	flow->room.private = &flow->sock->wq.wait;
	add_wait_queue(flow->room.private, &flow->room);
}

static void stop_awaiting_room(struct pbox_flow *flow)
{
	if (awaits_room(flow))
		remove_wait_queue(flow->room.private, &flow->room);
	flow->room.private = NULL;
}

/* Returns false if the rest must wait for room in the send buffer. */
static bool deliver_payload(struct pbox_flow *flow, struct pbox_hold *hold)
{
	struct pbox_send *send = pbox_send_of(hold);
	int ret = pbox_send_error(hold);

	while (ret >= 0) {
		ret = pbox_transmit(flow, hold, MSG_DONTWAIT | MSG_NOSIGNAL);
		if (ret >= 0 && send->sent == hold->length)
			break;
		if (ret != -EAGAIN)
			continue;
		if (awaits_room(flow))
			return false;
		await_room(flow);
		ret = 0;
	}
	stop_awaiting_room(flow);
	if (ret >= 0)
		return true;
	/* The user was told that the bytes went, so a stream must not go on without them. */
	if (pbox_flow_is_stream(flow) && flow->sk->sk_state != TCP_CLOSE)
		tcp_abort(flow->sk, -ret);
	else
		raise_error(flow->sk, ret);
	return true;
}

static struct pbox_send *first_ready(struct pbox_flow *flow)
{
	struct pbox_send *send;

	spin_lock_bh(&flow->lock);
	send = list_first_entry_or_null(&flow->ready, struct pbox_send, node);
	spin_unlock_bh(&flow->lock);
	return send;
}

static void deliver_ready(struct pbox_flow *flow)
{
	struct pbox_send *send;

	while ((send = first_ready(flow))) {
		struct pbox_hold *hold = pbox_hold_of(send);

		if (hold->kind == PBOX_HOLD_CONNECT)
			deliver_connect(flow, hold);
		else if (!deliver_payload(flow, hold))
			return;

		spin_lock_bh(&flow->lock);
		list_del(&send->node);
		spin_unlock_bh(&flow->lock);
		pbox_hold_put(hold);
		if (!--flow->nr_deferred && flow->shut) {
			flow->inet->shutdown(flow->sock, SHUT_WR);
			WRITE_ONCE(flow->shut, false);
		}
		if (pbox_flow_is_stream(flow))
			pbox_flow_idle(flow);
		cond_resched();
	}
}

static bool has_connection(const struct pbox_flow *flow)
{
	return pbox_flow_opened(flow) &&
	       !(BIT(READ_ONCE(flow->sk->sk_state)) & (TCPF_CLOSE | TCPF_LISTEN));
}

u64 pbox_undelivered(struct pbox_flow *flow)
{
	const struct tcp_sock *tp;
	struct pbox_send *send;
	u64 bytes = 0;
	s32 unacked;

	spin_lock_bh(&flow->lock);
	/* One more for each, since a datagram may be empty. */
	list_for_each_entry(send, &flow->ready, node)
		bytes += pbox_hold_of(send)->length - READ_ONCE(send->sent) + 1;
	spin_unlock_bh(&flow->lock);
	if (!has_connection(flow))
		return bytes;
	tp = tcp_sk(flow->sk);
	unacked = READ_ONCE(tp->write_seq) - READ_ONCE(tp->snd_una);
	/* Less one, since a FIN alone is not worth waiting for. */
	return bytes + max(unacked - 1, 0);
}

/* Does all that can be done now.  Needs the flow's mutex. */
static void step(struct pbox_flow *flow)
{
	if (flow->retired)
		return;
	if (has_connection(flow) && (READ_ONCE(flow->cut) || READ_ONCE(flow->net->stopped)))
		tcp_abort(flow->sk, EPERM);
	deliver_ready(flow);
	if (!flow->closed || flow->nr_deferred)
		return;
	if (flow->heir)
		sock_release(flow->heir);
	flow->heir = NULL;
	flow->sock = NULL;
	/* The backstop needs the flow for as long as the sock may send. */
	if (has_connection(flow) && !READ_ONCE(flow->net->stopped))
		pbox_flow_schedule(flow, ORPHAN_POLL);
	else
		pbox_flow_retire(flow);
}

static void flow_work(struct work_struct *work)
{
	struct pbox_flow *flow = container_of(work, struct pbox_flow, work.work);

	mutex_lock(&flow->mutex);
	step(flow);
	mutex_unlock(&flow->mutex);
	pbox_flow_put(flow);
}

/* Cancels the holds that no call has reported as sent. */
static void cancel_unpromised(struct pbox_flow *flow)
{
	const struct pbox_decision cancelled = { .outcome = PBOX_OUTCOME_CANCELLED };
	struct pbox_hold *hold, *next;

	mutex_lock(&flow->net->lock);
	list_for_each_entry_safe(hold, next, &flow->sender.waiting, sender_node)
		if (hold->kind == PBOX_HOLD_CONNECT || !pbox_send_of(hold)->deferred)
			pbox_hold_settle(hold, &cancelled);
	mutex_unlock(&flow->net->lock);
}

void pbox_abandon_connect(struct pbox_flow *flow)
{
	if (!READ_ONCE(flow->connecting))
		return;
	cancel_unpromised(flow);
	flush_delayed_work(&flow->work);
}

int pbox_shutdown(struct pbox_flow *flow, int how)
{
	int err = 0;

	pbox_abandon_connect(flow);
	if (how != SHUT_WR && how != SHUT_RDWR)
		return flow->inet->shutdown(flow->sock, how);

	cancel_unpromised(flow);
	mutex_lock(&flow->mutex);
	if (!flow->nr_deferred) {
		err = flow->inet->shutdown(flow->sock, how);
	} else {
		WRITE_ONCE(flow->shut, true);
		if (how == SHUT_RDWR)
			err = flow->inet->shutdown(flow->sock, SHUT_RD);
	}
	mutex_unlock(&flow->mutex);
	return err;
}

static void bequeath(struct pbox_flow *flow)
{
	struct socket *sock = flow->sock, *heir = flow->heir;
	struct sock *sk = flow->sk;

	stop_awaiting_room(flow);
	__module_get(flow->inet->owner);
	heir->ops = flow->inet;
	heir->type = sock->type;
	lock_sock(sk);
	heir->state = sock->state;
	sock_graft(sk, heir);
	/* The work must not sleep in the heir's release. */
	if (sk->sk_lingertime)
		sock_reset_flag(sk, SOCK_LINGER);
	release_sock(sk);
	sock->sk = NULL;
	flow->sock = heir;
}

void pbox_close(struct pbox_flow *flow)
{
	struct pbox_send *send, *next;

	cancel_unpromised(flow);
	list_for_each_entry_safe(send, next, &flow->parked, node)
		pbox_hold_put(pbox_hold_of(send));

	mutex_lock(&flow->mutex);
	if (flow->nr_deferred) {
		bequeath(flow);
	} else {
		/* It may linger.  With nothing deferred, the work leaves the socket alone. */
		mutex_unlock(&flow->mutex);
		flow->inet->release(flow->sock);
		mutex_lock(&flow->mutex);
	}
	flow->closed = true;
	step(flow);
	mutex_unlock(&flow->mutex);
	pbox_flow_put(flow);
}

void pbox_delivery_init(struct pbox_flow *flow)
{
	flow->sender.settled = hold_settled;
	INIT_DELAYED_WORK(&flow->work, flow_work);
	init_waitqueue_func_entry(&flow->room, room_appeared);
	INIT_LIST_HEAD(&flow->ready);
	INIT_LIST_HEAD(&flow->parked);
}
