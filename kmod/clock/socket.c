// SPDX-License-Identifier: GPL-2.0
/* The network stack's clocks: the stamps on packets, round trips, and the ages of its state. */
#include <linux/errqueue.h>
#include <linux/jiffies.h>
#include <linux/sock_diag.h>
#include <linux/socket.h>
#include <net/sock.h>
#include <net/tcp.h>

#include "../hook.h"
#include "../sandbox.h"
#include "pause.h"

static struct timespec64 seen(struct pbox_clock *clock, ktime_t stamp)
{
	if (clock->pause)
		stamp -= pbox_lag_of_stamp(clock, CLOCK_MONOTONIC, stamp - ktime_mono_to_real(0));
	return ns_to_timespec64(max(pbox_tick_shown_at(clock, CLOCK_REALTIME, stamp), 0LL));
}

/* In a 64-bit kernel all four kinds are seconds and a fraction, of 64 bits each. */
static void convert(struct pbox_clock *clock, struct __kernel_timespec *stamp, long unit)
{
	struct timespec64 ts = seen(clock, ktime_set(stamp->tv_sec, stamp->tv_nsec * unit));

	stamp->tv_sec = ts.tv_sec;
	stamp->tv_nsec = ts.tv_nsec / unit;
}

/* @data is the caller's own copy, and is not yet in a 32-bit layout. */
PBOX_CHECK(5, int, put_cmsg, struct msghdr *, msg, int, level, int, type, int, len, void *, data)
{
	if (level != SOL_SOCKET)
		return 0;
	if (type == SO_TIMESTAMP_OLD || type == SO_TIMESTAMP_NEW)
		convert(sb->clock, data, NSEC_PER_USEC);
	else if (type == SO_TIMESTAMPNS_OLD || type == SO_TIMESTAMPNS_NEW)
		convert(sb->clock, data, 1);
	return type == SCM_TIMESTAMPING_OPT_STATS ? -EPERM : 0;
}

/* The first stamp is the kernel's, and the others are by a network card's clock. */
static int convert_timestamping(struct pbox_clock *clock, struct scm_timestamping_internal *stamps)
{
	ktime_t stamp = timespec64_to_ktime(stamps->ts[0]);

	memset(stamps, 0, sizeof(*stamps));
	if (stamp)
		stamps->ts[0] = seen(clock, stamp);
	return 0;
}

PBOX_CHECK(2, void, put_cmsg_scm_timestamping, struct msghdr *, msg,
	   struct scm_timestamping_internal *, stamps)
{
	return convert_timestamping(sb->clock, stamps);
}

PBOX_CHECK(2, void, put_cmsg_scm_timestamping64, struct msghdr *, msg,
	   struct scm_timestamping_internal *, stamps)
{
	return convert_timestamping(sb->clock, stamps);
}

/* SIOCGSTAMP.  The true stamp goes to no address, lest another thread read it there. */
PBOX_WRAP(4, int, sock_gettstamp, struct socket *, sock, void __user *, to, bool, timeval,
	  bool, time32)
{
	int err = pbox_real(sock_gettstamp)(sock, (void __user *)-PAGE_SIZE, timeval, time32);
	struct timespec64 ts;

	if (err != -EFAULT)
		return err;
	ts = seen(sb->clock, sock_read_timestamp(sock->sk));
	if (timeval)
		ts.tv_nsec /= NSEC_PER_USEC;
	return time32 ? put_old_timespec32(&ts, to) : put_timespec64(&ts, to);
}

/* Every time and rate, and whatever a later kernel has added. */
PBOX_WRAP(2, void, tcp_get_info, struct sock *, sk, struct tcp_info *, info)
{
	pbox_real(tcp_get_info)(sk, info);
	info->tcpi_rto = 0;
	info->tcpi_ato = 0;
	info->tcpi_last_data_sent = 0;
	info->tcpi_last_data_recv = 0;
	info->tcpi_last_ack_recv = 0;
	info->tcpi_rtt = 0;
	info->tcpi_rttvar = 0;
	info->tcpi_rcv_rtt = 0;
	info->tcpi_min_rtt = 0;
	info->tcpi_pacing_rate = 0;
	info->tcpi_delivery_rate = 0;
	info->tcpi_busy_time = 0;
	info->tcpi_rwnd_limited = 0;
	info->tcpi_sndbuf_limited = 0;
	memset_after(info, 0, tcpi_snd_wnd);
}

/* TCP's own clock, a header that holds it, and the congestion control's round trips. */
PBOX_CHECK(5, int, tcp_getsockopt, struct sock *, sk, int, level, int, name, char __user *, value,
	   int __user *, len)
{
	return level == SOL_TCP && (name == TCP_TIMESTAMP || name == TCP_SAVED_SYN ||
				    name == TCP_CC_INFO) ? -ENOPROTOOPT : 0;
}

/*
 * Pacing delays each packet by a time that the rate sets to the nanosecond.  A
 * filter reads the stamps in a TCP header or an address, and tells by what it keeps.
 */
int pbox_clock_check_option(const struct sock *sk, int name)
{
	switch (name) {
	case SO_MAX_PACING_RATE:
		return -ENOPROTOOPT;
	case SO_ATTACH_FILTER:
	case SO_ATTACH_REUSEPORT_CBPF:
		return sk_is_tcp(sk) || pbox_is_rtnetlink(sk) ? -ENOPROTOOPT : 0;
	default:
		return 0;
	}
}

/*
 * What reports the other families' timers is in modules, which may not be loaded
 * and so cannot be hooked.  With this answer ss reads /proc/net.  The real clock
 * is no exception, since to ask makes the host load the protocol's module.
 */
PBOX_CHECK(3, int, sock_diag_rcv_msg, struct sk_buff *, skb, struct nlmsghdr *, header,
	   struct netlink_ext_ack *, extack)
{
	const struct sock_diag_req *request = nlmsg_data(header);

	return header->nlmsg_type == SOCK_DIAG_BY_FAMILY && nlmsg_len(header) >= sizeof(*request) &&
	       request->sdiag_family == AF_UNIX ? 0 : -EOPNOTSUPP;
}

/* The timers and ages in /proc/net, and those of routes, neighbours and bridges. */
PBOX_WRAP(1, clock_t, jiffies_to_clock_t, unsigned long, length)
{
	return 0;
}

/* It tells the time since the table was made, in ms. */
PBOX_CHECK(2, int, neightbl_dump_info, struct sk_buff *, skb, struct netlink_callback *, dump)
{
	return -EOPNOTSUPP;
}

static struct pbox_hook hooks[] = {
	PBOX_CHECKED(put_cmsg, .coarse = true),
	PBOX_CHECKED(put_cmsg_scm_timestamping, .coarse = true),
	PBOX_CHECKED(put_cmsg_scm_timestamping64, .coarse = true),
	PBOX_WRAPPED(sock_gettstamp, .coarse = true),
	PBOX_WRAPPED(tcp_get_info, .coarse = true),
	PBOX_CHECKED(tcp_getsockopt, .coarse = true),
	PBOX_CHECKED(sock_diag_rcv_msg, .after_exec = true),
	PBOX_WRAPPED(jiffies_to_clock_t, .coarse = true),
	PBOX_CHECKED(neightbl_dump_info, .coarse = true),
};

int pbox_socket_times_init(void)
{
	return pbox_hooks_add(hooks, ARRAY_SIZE(hooks));
}
