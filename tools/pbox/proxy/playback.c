// SPDX-License-Identifier: GPL-2.0
/* Recorded answers, at the pace at which they came. */
#include <openssl/rand.h>
#include <string.h>
#include <sys/param.h>

#include "proxy/exchange.h"
#include "proxy/proxy.h"

/* A wait grows by up to this part of itself, and the first by up to JITTER_FIRST more. */
#define JITTER_PART	20
#define JITTER_FIRST	(2 * MILLISECOND)
#define WAIT_MAX	(1ULL << 45)
/* A stream's bytes may come in fewer pieces than they did, so a count is not awaited for ever. */
#define PIECES_LIMIT	SECOND
/* How long a client that left is given to leave again. */
#define LEAVING_LIMIT	(60 * SECOND)
#define STEPS_A_TURN	64

/**
 * struct playback - a source
 * @source: first
 * @exchange: its owner
 * @file: of messages
 * @step: the next, if @loaded
 * @data: @step's
 * @loaded: it has been read
 * @timed: and its pieces have come, so that @due is its time
 * @due: or else that of the last step, from which the next counts so that no delays add up
 * @after: the last step's
 * @excused: the pieces that never came
 * @seen: how many had been allowed when @deadline began to wait for more
 * @deadline: when to look again
 */
struct playback {
	struct source source;
	struct exchange *exchange;
	int file;
	struct message step;
	struct bytes data;
	bool loaded, timed;
	uint64_t due;
	uint32_t after, excused, seen;
	struct deadline deadline;
};

static const char *text_of(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

static bool is_cancelled(const struct message *step)
{
	return step->type == MESSAGE_END &&
	       !strcmp(text_of(step->json, "outcome") ?: "", outcome_names[OUTCOME_CANCELLED]);
}

static void damaged(struct playback *playback)
{
	answer_fail(playback->exchange, "the recorded answer is damaged");
}

static bool load(struct playback *playback)
{
	static struct channel_buffer buffer;

	if (channel_read(playback->file, &buffer, &playback->step) <= 0) {
		damaged(playback);
		return false;
	}
	bytes_add(&playback->data, playback->step.data, playback->step.len);
	playback->loaded = true;
	return true;
}

static bool pieces_came(struct playback *playback)
{
	const struct exchange *exchange = playback->exchange;

	if (exchange->allowed + playback->excused >= playback->step.after)
		return true;
	if (!exchange->stream)
		return false;
	if (!playback->deadline.set || playback->seen != exchange->allowed)
		deadline_set(&playback->deadline, PIECES_LIMIT);
	playback->seen = exchange->allowed;
	if (!deadline_passed(&playback->deadline) && !exchange_all_sent(exchange))
		return false;
	/* A client that has sent nothing since the last step is only slow. */
	if (exchange->allowed + playback->excused <= playback->after && !exchange_all_sent(exchange))
		return false;
	playback->excused = playback->step.after - exchange->allowed;
	return true;
}

static uint64_t with_jitter(uint64_t wait, bool first)
{
	uint64_t random = 0;

	RAND_bytes((unsigned char *)&random, sizeof(random));
	return wait + random % (wait / JITTER_PART + (first ? JITTER_FIRST : 0) + 1);
}

static bool is_due(struct playback *playback)
{
	const struct message *step = &playback->step;
	uint64_t now = lived_time();

	if (!playback->timed) {
		uint64_t wait = with_jitter(MIN(step->wait_us, WAIT_MAX), !playback->due);

		if (!pieces_came(playback))
			return false;
		if (!playback->due || step->after != playback->after)
			playback->due = now;
		playback->due += wait + (is_cancelled(step) ? LEAVING_LIMIT : 0);
		playback->timed = true;
	}
	if (now < playback->due)
		deadline_set(&playback->deadline, playback->due - now);
	else
		deadline_clear(&playback->deadline);
	return now >= playback->due;
}

static void play_head(struct playback *playback, const json_t *told)
{
	json_int_t status = json_integer_value(json_object_get(told, "status"));
	struct http_answer head = {
		.status = status,
		.reason = http_text_from_json(json_object_get(told, "reason")),
	};

	snprintf(head.version, sizeof(head.version), "%s", text_of(told, "version") ?: "");
	if (status >= 100 && status <= 999 && head.reason &&
	    head.version[strspn(head.version, "0123456789.")] == '\0' &&
	    http_fields_from_json(&head.fields, json_object_get(told, "headers")))
		answer_begin_recorded(playback->exchange, &head,
				      json_is_true(json_object_get(told, "local")));
	else
		damaged(playback);
	http_answer_release(&head);
}

static void play_end(struct playback *playback, const json_t *told)
{
	__autofree char *error = http_text_from_json(json_object_get(told, "error"));
	struct exchange *exchange = playback->exchange;

	for (enum outcome outcome = OUTCOME_COMPLETE; outcome <= OUTCOME_CANCELLED; outcome++) {
		if (strcmp(text_of(told, "outcome") ?: "", outcome_names[outcome]) != 0)
			continue;
		exchange->answer.tokens = json_incref(json_object_get(told, "tokens"));
		answer_finish(exchange, outcome, error);
		return;
	}
	damaged(playback);
}

static void play(struct playback *playback)
{
	struct exchange *exchange = playback->exchange;
	struct message *step = &playback->step;

	if (step->type == MESSAGE_HEAD)
		play_head(playback, step->json);
	else if (step->type == MESSAGE_DOWN && (exchange->stream || exchange->answer.begun))
		answer_add(exchange, playback->data.data, playback->data.len);
	else if (step->type == MESSAGE_END)
		play_end(playback, step->json);
	else
		damaged(playback);
	playback->after = step->after;
	playback->loaded = false;
	playback->timed = false;
	bytes_release(&playback->data);
	message_release(step);
}

/* A client that leaves after all that was recorded ends the exchange as it did then. */
static bool client_left(const struct playback *playback)
{
	const struct exchange *exchange = playback->exchange;

	return playback->step.type == MESSAGE_END && exchange_all_sent(exchange) &&
	       (exchange->frames || (exchange->stream && is_cancelled(&playback->step)));
}

static void playback_run(struct source *source)
{
	struct playback *playback = (struct playback *)source;
	struct exchange *exchange = playback->exchange;

	if (exchange->stage == STAGE_ALLOWED)
		exchange_piece_sent(exchange);
	for (int i = 0; i < STEPS_A_TURN; i++) {
		if (exchange->answer.outcome || answer_full(exchange) ||
		    (!playback->loaded && !load(playback)) ||
		    (!client_left(playback) && !is_due(playback)))
			return;
		play(playback);
	}
	wake_soon(exchange->conn->wake);
}

static void playback_free(struct source *source)
{
	struct playback *playback = (struct playback *)source;

	message_release(&playback->step);
	bytes_release(&playback->data);
	deadline_release(&playback->deadline);
	close(playback->file);
	free(playback);
}

struct source *playback_start(struct exchange *exchange, int file)
{
	struct playback *playback = xnew(struct playback);

	playback->source = (struct source){ .run = playback_run, .free = playback_free };
	playback->exchange = exchange;
	playback->file = file;
	playback->deadline.wake = exchange->conn->wake;
	lseek(file, 0, SEEK_SET);
	return &playback->source;
}
