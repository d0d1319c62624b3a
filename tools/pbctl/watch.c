// SPDX-License-Identifier: GPL-2.0
#include "feed.h"
#include "names.h"
#include "units.h"

static void json_end(const struct pb_event *end)
{
	char time[PB_UNIT_SIZE];

	json_text("settled", pb_format_time(end->time, time));
	json_text("scope", pb_scope_name(end->scope));
	if (end->rule.id)
		printf(",\"rule\":%" PRIu64, end->rule.id);
	if (!end->by.known)
		return;
	printf(",\"operator\":{\"pid\":%u,\"uid\":%u", end->by.pid, end->by.uid);
	if (end->by.has_loginuid)
		printf(",\"loginuid\":%u", end->by.loginuid);
	json_text("comm", end->by.comm);
	putchar('}');
}

static void report(const struct call *call, const struct pb_hold *hold, const struct pb_event *end)
{
	const char *event = end ? pb_outcome_name(end->outcome) : "held";

	if (!call->json) {
		printf("%-9s ", event);
		print_hold_row(hold);
		return;
	}
	json_hold(hold);
	json_text("event", event);
	if (end)
		json_end(end);
	puts("}");
}

static int watch(struct call *call, struct pb_error *err)
{
	__cleanup(feed_close) struct feed feed = { .call = call, .report = report, .err = err };
	/* Asking for no events still tells when the reader has gone. */
	struct pollfd output = { .fd = STDOUT_FILENO };
	int ret = feed_open(&feed);

	while (!ret && !feed.ended && !output.revents)
		ret = feed_wait(&feed, &output);
	return ret;
}

const struct command cmd_watch = {
	.name = "watch",
	.operands = "[SANDBOX]",
	.summary = "Show what is held now, then each new hold and each verdict.",
	.details = "Each line has held, approved, rejected, expired or cancelled, then the columns\n"
		   "of 'pbctl list'.  It runs until it is interrupted, or SANDBOX ends.\n",
	.example = "pbctl watch agent --json",
	.max_args = 1,
	.run = watch,
};
