/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the Supervisor and pbox-proxy say to each other, over a SOCK_SEQPACKET socket that is the
 * proxy's descriptor 3.  A packet is a struct message_header, a JSON object, and data.
 *
 * The proxy parses, and the Supervisor records and decides.  An exchange is an HTTP request with
 * its answer, or all of a connection that is not HTTP.  Nothing of one leaves, not even a name,
 * before MESSAGE_DECISION allows it.  All that the proxy sends is fit for the record: no secret's
 * value is in it and, but for MESSAGE_SHOW, no credential of the sandbox's.
 *
 * Header fields are [NAME, VALUE] pairs, in order, with each byte as the code point of its value.
 * In a list of JSON fields, "?" marks those that may be absent.
 */
#ifndef PBOX_CHANNEL_H
#define PBOX_CHANNEL_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#define CHANNEL_FD		3
#define CHANNEL_JSON_MAX	(128 << 10)
#define CHANNEL_DATA_MAX	(64 << 10)
/* Open at once; each has one exchange at a time. */
#define CHANNEL_CONNECTIONS_MAX	512

enum message_type {
	/* From the Supervisor.  These come before MESSAGE_START. */
	MESSAGE_SECRET,		/* name, placeholder, dest; data: the value, or none in a replay */
	MESSAGE_ROOTS,		/* name, for errors; fd: PEM roots to trust beside the host's */
	MESSAGE_START,		/* replay; fd: an empty folder for spooled bodies */

	/* These come after MESSAGE_READY. */
	MESSAGE_CLOCK,		/* offset_ms: the sandbox's wall time less the host's */
	MESSAGE_LISTEN,		/* fd: a TCP listener, whose connections have the sandbox's
				 * destination as their own address; or a UDP socket for DNS
				 */
	MESSAGE_PAUSE,		/* the sandbox is frozen, so it cannot be said to stall */
	MESSAGE_RESUME,
	MESSAGE_DECISION,	/* id; action: "allow", "deny", "show", or "replay" with an fd.
				 * It answers the exchange's ASK, ADDRESS or SHOW.
				 */

	/* From the proxy. */
	MESSAGE_READY,		/* data: the CA's certificate in PEM; or error, and it exits */
	MESSAGE_LOOKUP,		/* name, qtype, source_port, addr? (what was answered) */
	MESSAGE_OPEN,		/* id, which is greater than any before; connection, source_port,
				 * host or addr, port, tls, method, url, headers?, secrets? (the
				 * names of those swapped in).  Other TCP has the method STREAM.
				 */
	MESSAGE_UP,		/* id; data: more of what the next ASK is about */
	MESSAGE_ASK,		/* id; the first time, key: a hex SHA-256 that is the same when the
				 * request is made again.  A stream or a WebSocket asks before
				 * each piece that it sends on.
				 */
	MESSAGE_ADDRESS,	/* id; addr: may the allowed host be sought there? */
	MESSAGE_SHOW,		/* id; method, url; fd: a file of exactly what would be sent, but
				 * with placeholders.  It answers "show".
				 */
	MESSAGE_HEAD,		/* id; status, reason, headers, version? (the server's), local?
				 * (true if the proxy made the answer up)
				 */
	MESSAGE_DOWN,		/* id; data: more of the answer, as the sandbox gets it */
	MESSAGE_END,		/* id; outcome: "complete", "denied", "failed" or "cancelled";
				 * error?; tokens?: an object of counts, with "input" and "output"
				 */
	MESSAGE_CLOSE,		/* connection, after the end of its last exchange */
	MESSAGE_REFUSAL,	/* connection (0 for a datagram), source_port, host? or addr?, port,
				 * reason, detail: what the sandbox sent was turned away, and began
				 * no exchange
				 */
	MESSAGE_TYPES
};

struct message_header {
	uint32_t type, json_len, len, after;
	uint64_t id, wait_us;
};

/**
 * struct message - one packet
 * @type: what it says
 * @id: its exchange, from 1
 * @wait_us: in HEAD, DOWN and END: how long the server took since the exchange's last such message
 *	or allowing decision
 * @after: in the same: how often the exchange had sent ASK before
 * @json: an object; NULL is sent as an empty one
 * @data: at most CHANNEL_DATA_MAX bytes
 * @len: how many
 * @has_fd: a descriptor goes with it
 * @fd: that one
 *
 * The descriptor of a "replay" decision is a file of the HEAD, DOWN and END messages of a recorded
 * exchange, from channel_write(), to be read from its start.  The proxy plays each when the
 * sandbox has asked as often, and its time has passed, and connects to nothing.  Further ASKs of
 * that exchange get "allow", which then sends nothing.
 */
struct message {
	enum message_type type;
	uint64_t id;
	uint64_t wait_us;
	uint32_t after;
	json_t *json;
	const void *data;
	size_t len;
	bool has_fd;
	int fd;
};

/* What the data of a received message lies in. */
struct channel_buffer {
	struct message_header header;
	char body[CHANNEL_JSON_MAX + CHANNEL_DATA_MAX + 1];
};

/* Like system calls, all these return -1 and set errno.  This makes the two ends. */
int channel_open(int ends[2]);

/* To a socket, and to a file.  Neither consumes anything. */
int channel_send(int socket, const struct message *message);
int channel_write(int file, const struct message *message);

/* These return 1, or 0 at the end.  What is not a message is EBADMSG.  This one does not wait. */
int channel_receive(int socket, struct channel_buffer *buffer, struct message *message);
int channel_read(int file, struct channel_buffer *buffer, struct message *message);

/* Drops its JSON, and its descriptor unless @has_fd has been cleared. */
void message_release(struct message *message);

#endif /* PBOX_CHANNEL_H */
