// SPDX-License-Identifier: GPL-2.0
/* approve and reject. */
#include <limits.h>

#include "names.h"
#include "pbctl.h"

#define SCOPES \
	"  once         this hold; the next send is held again\n" \
	"  flow         also all that this socket later sends to the same peer\n" \
	"  destination  also all that the sandbox sends to this address, port and\n" \
	"               protocol, until 'pbctl rule rm'\n" \
	"A request's socket is its connection to the proxy.  Its destination is its host\n" \
	"name and port, unless it is held with an address.\n"

struct target {
	uint64_t id;
	bool settled;		/* as this command asks */
};

struct verdict {
	enum pbox_action action;
	enum pbox_scope scope;
	struct target *targets;
	int count;
};

/* A wide verdict on one hold may settle the next on the command line, which is no failure. */
static int note_settled(const struct pb_event *event, void *arg)
{
	const struct verdict *verdict = arg;
	bool allow = verdict->action == PBOX_ACTION_ALLOW;

	if (event->outcome != (allow ? PBOX_OUTCOME_APPROVED : PBOX_OUTCOME_REJECTED) ||
	    event->by.pid != (uint32_t)getpid())
		return 0;
	for (int i = 0; i < verdict->count; i++)
		if (verdict->targets[i].id == event->hold.id)
			verdict->targets[i].settled = true;
	return 0;
}

static int give(struct call *call, enum pbox_action action, struct pb_error *err)
{
	const char *scope_name = call->options[OPT_SCOPE] ?: "once";
	int scope = find_word(scope_name, pb_scope_name, PBOX_SCOPE_DESTINATION + 1);
	__autofree struct target *targets = calloc(call->nr_args, sizeof(*targets));
	struct verdict verdict = { action, scope, targets, call->nr_args };
	int ret, status = EXIT_SUCCESS;

	if (!targets)
		return pb_fail_errno(err, "cannot read the ids");
	if (scope < 0)
		return pb_fail_usage(err, "--scope is once, flow or destination, not '%s'",
				     scope_name);
	for (int i = 0; i < verdict.count; i++)
		if (parse_hold_id(call->args[i], &targets[i].id, err))
			return -EINVAL;
	ret = call_connect(call, NULL, err);
	if (!ret && verdict.count > 1 && scope != PBOX_SCOPE_ONCE) {
		pb_client_on_event(call->client, note_settled, &verdict);
		ret = pb_listen(call->client, NULL, PBOX_EVENT_BIT(PBOX_EVENT_SETTLED), err);
	}
	if (ret)
		return ret;

	for (const struct target *target = targets; target < targets + verdict.count; target++) {
		ret = pb_verdict(call->client, target->id, action, scope, err);
		if (!ret || (ret == -ENOENT && target->settled)) {
			print_verdict(call, target->id, action, scope);
			continue;
		}
		hold_failed(action == PBOX_ACTION_ALLOW ? "approve" : "reject", target->id, err);
		pb_error_print("pbctl", err, call->json);
		status = EXIT_FAILURE;
	}
	return status;
}

static int approve(struct call *call, struct pb_error *err)
{
	return give(call, PBOX_ACTION_ALLOW, err);
}

static int reject(struct call *call, struct pb_error *err)
{
	return give(call, PBOX_ACTION_DENY, err);
}

const struct command cmd_approve = {
	.name = "approve",
	.operands = "ID...",
	.summary = "Let held sends go.",
	.details = "The scope says how far the verdict reaches:\n" SCOPES,
	.example = "pbctl approve 7 --scope flow",
	.options = OPTION(OPT_SCOPE),
	.min_args = 1,
	.max_args = INT_MAX,
	.run = approve,
};

const struct command cmd_reject = {
	.name = "reject",
	.operands = "ID...",
	.summary = "Fail held sends with EPERM; no byte of them leaves.",
	.details = "The scope says how far the verdict reaches:\n" SCOPES,
	.example = "pbctl reject 7 8",
	.options = OPTION(OPT_SCOPE),
	.min_args = 1,
	.max_args = INT_MAX,
	.run = reject,
};
