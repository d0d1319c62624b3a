/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An answer on its way: decoded, scrubbed, counted, told to the Supervisor, and only then written
 * to the client.  A source gives the head, then the bytes as they arrive, then the outcome.
 */
#ifndef PBOX_PROXY_ANSWER_H
#define PBOX_PROXY_ANSWER_H

#include <event2/buffer.h>

#include "proxy/deadline.h"
#include "proxy/parse/http.h"
#include "proxy/parse/scrub.h"

struct exchange;

enum outcome { OUTCOME_NONE, OUTCOME_COMPLETE, OUTCOME_DENIED, OUTCOME_FAILED, OUTCOME_CANCELLED };

/* What is to become of the connection. */
enum aftermath {
	AFTER_GOING,		/* the exchange has not ended */
	AFTER_KEEP,
	AFTER_CLOSE,
	AFTER_CUT,
	AFTER_RESET,
	AFTER_UNRECORDED,	/* a reset is due to a stream for which a replay has no answer */
};

/**
 * struct answer - an exchange's
 * @begun: the head has been written
 * @local: the proxy made it up
 * @probed: the first byte of the head has gone ahead
 * @framing: as the client gets it
 * @sized: the source has promised a length
 * @left: what is still to come of that
 * @arrived: what the source has given and the client has not been
 * @received: how much the client has been given
 * @server_done: a stream's server has ended its output
 * @ragged: and with no close_notify
 * @blocked: the client has been too slow, which is not the server's time
 * @outcome: once the source is done
 * @error: why it failed, or NULL
 * @tokens: the counts of a recorded answer, or NULL
 * @quiet: when a stream's bytes that might begin a secret stop waiting for the rest
 * @decoder: or NULL
 * @scrubber: of secrets
 * @usage: or NULL
 */
struct answer {
	bool begun, local, probed;
	enum http_framing framing;
	bool sized;
	uint64_t left;
	struct evbuffer *arrived;
	uint64_t received;
	bool server_done, ragged, blocked;
	enum outcome outcome;
	char *error;
	json_t *tokens;
	struct deadline quiet;
	struct decoder *decoder;
	struct scrubber *scrubber;
	struct usage *usage;
};

extern const char *const outcome_names[OUTCOME_CANCELLED + 1];

void answer_prepare(struct exchange *exchange);
void answer_release(struct answer *answer);

/* In answer_head.c.  These change @head.  If they return false, the exchange has failed. */
bool answer_begin(struct exchange *exchange, struct http_answer *head);
bool answer_begin_recorded(struct exchange *exchange, struct http_answer *head, bool local);
void answer_begin_local(struct exchange *exchange, int status, const char *text);
/* Writes the first byte of the head, which is always the same. */
void answer_probe(struct exchange *exchange);

void answer_add(struct exchange *exchange, const void *data, size_t len);
/* Whether the source should wait.  It gets a turn when there is room. */
bool answer_full(const struct exchange *exchange);

/* The first outcome stands.  If there is no head yet, a request gets a 502 or a 403. */
void answer_finish(struct exchange *exchange, enum outcome outcome, const char *error);
void answer_fail(struct exchange *exchange, const char *fmt, ...) __printf(2, 3);
void answer_deny(struct exchange *exchange);
/* The client has left, so the next answer_run() ends the exchange. */
void answer_abandon(struct exchange *exchange);

/* Passes on what it can.  Unless it returns AFTER_GOING, it has sent END. */
enum aftermath answer_run(struct exchange *exchange);
/* Sends HEAD, DOWN or END with its timing, and consumes @json.  False if it is too large. */
bool answer_tell(struct exchange *exchange, int type, json_t *json, struct span data);
void answer_record(struct exchange *exchange, struct span data);

#endif /* PBOX_PROXY_ANSWER_H */
