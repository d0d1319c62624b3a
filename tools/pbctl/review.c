// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>

#include "feed.h"
#include "keys.h"
#include "names.h"
#include "payload.h"

/* The keys that reach beyond one hold are capitals, which nobody presses by a slip. */
static const struct {
	char key;
	enum pbox_action action;
	enum pbox_scope scope;
} verdicts[] = {
	{ 'a', PBOX_ACTION_ALLOW, PBOX_SCOPE_ONCE },
	{ 'y', PBOX_ACTION_ALLOW, PBOX_SCOPE_ONCE },
	{ 'F', PBOX_ACTION_ALLOW, PBOX_SCOPE_FLOW },
	{ 'E', PBOX_ACTION_ALLOW, PBOX_SCOPE_DESTINATION },
	{ 'r', PBOX_ACTION_DENY, PBOX_SCOPE_ONCE },
	{ 'n', PBOX_ACTION_DENY, PBOX_SCOPE_ONCE },
	{ 'X', PBOX_ACTION_DENY, PBOX_SCOPE_DESTINATION },
};

struct review {
	struct feed feed;
	bool terminal;
	FILE *screen;		/* where holds and prompts go */
	int key;		/* read, and not yet used */
	int status;
};

static bool is_over(const struct review *review)
{
	return review->key == KEY_QUIT || review->feed.ended;
}

static int wait_once(struct review *review)
{
	struct pollfd input = { review->key == KEY_NONE ? STDIN_FILENO : -1, POLLIN, 0 };
	int ret;

	if (fflush(review->screen))
		return pb_fail_errno(review->feed.err, "cannot show the hold");
	ret = feed_wait(&review->feed, &input);
	if (!ret && input.revents)
		review->key = keys_read();
	return ret;
}

/* A verdict on a request that has an address makes a rule for that, and not for its name. */
static void prompt_destination(FILE *out, const struct pb_hold *hold)
{
	struct pb_dest rule = hold->dest;
	char dest[PB_DEST_SIZE];

	if (pb_dest_has_addr(&rule))
		*rule.host = '\0';
	fprintf(out, "E: approve the destination, all that %s sends to %s %s%s\n", hold->sandbox,
		pb_proto_name(rule.proto), pb_format_dest(&rule, dest),
		hold->kind == PBOX_HOLD_REQUEST && !*rule.host ?
			", by that address or by any name that is allowed" : "");
}

static void prompt(FILE *out, const struct pb_hold *hold)
{
	const char *kind = pb_hold_kind_name(hold->kind);
	char dest[PB_DEST_SIZE], addr[PB_DEST_SIZE];

	fprintf(out, "a: approve once, this %s alone    r: reject once, this %s alone\n", kind,
		kind);
	fprintf(out, "F: approve the flow, all that this %s sends to %s",
		hold->kind == PBOX_HOLD_REQUEST ? "connection" : "socket",
		pb_format_dest(&hold->dest, dest));
	if (is_resolved(hold))
		fprintf(out, " at %s", pb_format_addr(&hold->dest, addr));
	fputc('\n', out);
	prompt_destination(out, hold);
	fprintf(out, "X: reject that destination    v: %s payload    s: skip    q: quit\n",
		hold->length > PBOX_PAYLOAD_MAX ? "more of the" : "whole");
	fprintf(out, "Verdict on hold %" PRIu64 "?\n", hold->id);
}

/* Prompts, and waits for a key or for the end of the hold. */
static int ask(struct review *review, const struct pb_hold *hold)
{
	int ret = 0;

	if (review->terminal) {
		fflush(review->screen);
		review->key = keys_drop_typed_ahead();
	}
	if (!is_over(review))
		prompt(review->screen, hold);
	while (!ret && review->key == KEY_NONE && !review->feed.ended &&
	       feed_find(&review->feed, hold->id))
		ret = wait_once(review);
	return ret;
}

/* False if @key is no verdict. */
static bool answer(struct review *review, uint64_t id, int key)
{
	const struct call *call = review->feed.call;
	struct pb_error err;

	for (size_t i = 0; i < ARRAY_SIZE(verdicts); i++) {
		if (verdicts[i].key != key)
			continue;
		if (pb_verdict(call->client, id, verdicts[i].action, verdicts[i].scope, &err)) {
			hold_failed("answer", id, &err);
			pb_error_print("pbctl", &err, call->json);
			review->status = EXIT_FAILURE;
		} else {
			print_verdict(call, id, verdicts[i].action, verdicts[i].scope);
		}
		return true;
	}
	return false;
}

static int present(struct review *review, struct payload *payload, enum extent extent)
{
	uint64_t id = payload->hold.id;
	int ret;

	print_hold(review->screen, &payload->hold);
	ret = payload_print(payload, review->screen, extent);
	if (!ret && extent == EXTENT_WINDOW && payload->hold.length > PBOX_PAYLOAD_MAX)
		fprintf(review->screen, "  'pbctl show %" PRIu64 "' has all of it\n", id);
	/* The prompt tells of a hold that has ended. */
	return ret && ret != -ENOENT ? hold_failed("show", id, payload->err) : 0;
}

static int review_hold(struct review *review, uint64_t id)
{
	struct pb_error *err = review->feed.err;
	__autofree struct payload *payload = NULL;
	int ret;

	if (payload_open(&payload, review->feed.call->client, id, err))
		return err->code == ENOENT ? 0 : hold_failed("show", id, err);
	fputc('\n', review->screen);
	ret = present(review, payload, EXTENT_SCREEN);

	while (!ret) {
		int key;

		ret = ask(review, &payload->hold);
		if (ret || is_over(review))
			break;
		key = review->key;
		review->key = KEY_NONE;
		if (key == KEY_NONE)
			fprintf(review->screen, "Hold %" PRIu64 " has ended meanwhile.\n", id);
		if (key == KEY_NONE || key == 's' || answer(review, id, key))
			return flush_output(err);
		if (key == 'v')
			ret = present(review, payload, EXTENT_WINDOW);
		else if (review->terminal)
			fputs("That is not one of the keys.\n", review->screen);
		else
			ret = pb_fail_usage(err, "'%c' is not a key; see 'pbctl review --help'", key);
	}
	return ret;
}

static int review_all(struct review *review)
{
	struct feed *feed = &review->feed;
	bool idle = false;
	int ret = 0;

	while (!ret && !is_over(review)) {
		size_t next = 0;

		while (next < feed->count && feed->entries[next].offered)
			next++;
		if (next < feed->count) {
			feed->entries[next].offered = true;
			ret = review_hold(review, feed->entries[next].id);
			idle = false;
			continue;
		}
		if (review->terminal) {
			review->key = KEY_NONE;
			fputs(idle ? "" : "Waiting for a hold; q quits.\n", review->screen);
		}
		idle = true;
		ret = wait_once(review);
	}
	return ret ?: review->status;
}

static int review(struct call *call, struct pb_error *err)
{
	struct review state = {
		.feed = { .call = call, .err = err },
		.terminal = isatty(STDIN_FILENO),
		.screen = call->json ? stderr : stdout,
		.key = KEY_NONE,
	};
	__autofclose FILE *terminal = NULL;
	int ret = feed_open(&state.feed);

	/* Whoever presses the keys must see the holds, wherever the output goes. */
	if (!ret && state.terminal) {
		terminal = fdopen(open("/proc/self/fd/0", O_WRONLY | O_NOCTTY | O_CLOEXEC), "w");
		state.screen = terminal;
		ret = terminal ? keys_take_terminal(err) :
				 pb_fail_errno(err, "cannot write to the terminal");
	}
	if (!ret)
		ret = review_all(&state);
	feed_close(&state.feed);
	return ret;
}

const struct command cmd_review = {
	.name = "review",
	.operands = "[SANDBOX]",
	.summary = "Show each hold and take a one-key verdict.",
	.details = "  a or y  approve once              r or n  reject once\n"
		   "  F       approve the flow          X       reject the destination\n"
		   "  E       approve the destination   v       show up to 256 KiB\n"
		   "  s       skip; it stays held       q       quit\n"
		   "A terminal's keys count only after the prompt.  From a pipe, each key answers\n"
		   "the next hold.  It waits for holds until q, the end of input or of SANDBOX.\n",
	.example = "pbctl review agent",
	.max_args = 1,
	.run = review,
};
