// SPDX-License-Identifier: GPL-2.0
/* rule add, rule ls and rule rm. */
#include "names.h"
#include "pbctl.h"
#include "units.h"

#define ANY_ACTION	(-1)

static int print_rule(const struct pb_rule *rule, void *arg)
{
	const char *action = pb_action_name(rule->action), *proto = pb_proto_name(rule->dest.proto);
	struct call *call = arg;
	char dest[PB_DEST_SIZE];

	pb_format_dest(&rule->dest, dest);
	if (call->json) {
		printf("{\"id\":%" PRIu64, rule->id);
		json_text("sandbox", rule->sandbox);
		json_text("action", action);
		json_text("proto", proto);
		json_text("dest", dest);
		puts("}");
	} else {
		call_heading(call, "ID     SANDBOX          ACTION PROTO DEST");
		printf("%-6" PRIu64 " %-16s %-6s %-5s %s\n", rule->id, rule->sandbox, action, proto,
		       dest);
	}
	return 0;
}

static int parse_action(const char *text, int *action, struct pb_error *err)
{
	*action = find_word(text, pb_action_name, PBOX_ACTION_ALLOW + 1);
	if (*action < 0)
		return pb_fail_usage(err, "a rule's action is allow, deny or hold, not '%s'", text);
	return 0;
}

static int rule_add(struct call *call, struct pb_error *err)
{
	const char *sandbox = call->args[0];
	struct pb_rule rule = {};
	int action, ret;

	ret = parse_action(call->args[1], &action, err) ?:
	      pb_parse_dest(call->args[2], &rule.dest, err) ?: call_connect(call, sandbox, err);
	if (ret)
		return ret;
	rule.action = action;
	snprintf(rule.sandbox, sizeof(rule.sandbox), "%s", sandbox);
	if (pb_rule_add(call->client, sandbox, rule.action, &rule.dest, &rule.id, err))
		return pb_context(err, "cannot add a rule to '%s'", sandbox);
	return print_rule(&rule, call);
}

static int rule_ls(struct call *call, struct pb_error *err)
{
	int ret = call_connect(call, call->args[0], err);

	if (!ret && pb_rule_each(call->client, call->args[0], print_rule, call, err))
		return pb_context(err, "cannot list the rules");
	return ret;
}

struct search {
	bool by_id;
	uint64_t id;
	struct pb_dest dest;
	int action;
	bool found;
	struct pb_rule rule;
};

/* The most lenient match goes first, so that no deny is ever lifted from over an allow. */
static int match_rule(const struct pb_rule *rule, void *arg)
{
	struct search *search = arg;

	/* A DEST has no protocol, and stands for each. */
	search->dest.proto = rule->dest.proto;
	if (search->by_id ? rule->id != search->id : !pb_dest_equal(&rule->dest, &search->dest))
		return 0;
	if (search->action != ANY_ACTION && (int)rule->action != search->action)
		return 0;
	if (!search->found || rule->action > search->rule.action)
		search->rule = *rule;
	search->found = true;
	return 0;
}

static int rule_rm(struct call *call, struct pb_error *err)
{
	const char *sandbox = call->args[0], *what = call->args[call->nr_args - 1];
	struct search search = { .action = ANY_ACTION };
	int removed, ret;

	if (call->nr_args == 3 && parse_action(call->args[1], &search.action, err))
		return -EINVAL;
	search.by_id = !pb_parse_u64(what, &search.id, err);
	if (!search.by_id && pb_parse_dest(what, &search.dest, err))
		return -EINVAL;
	ret = call_connect(call, sandbox, err);
	if (ret)
		return ret;

	for (removed = 0;; removed++) {
		search.found = false;
		if (pb_rule_each(call->client, sandbox, match_rule, &search, err) ||
		    (search.found && pb_rule_del(call->client, sandbox, search.rule.id, err)))
			return pb_context(err, "cannot remove a rule from '%s'", sandbox);
		if (!search.found)
			break;
		print_rule(&search.rule, call);
	}
	if (!removed)
		return pb_fail(err, ENOENT, "'%s' has no such rule as %s; see 'pbctl rule ls %s'",
			       sandbox, what, sandbox);
	return 0;
}

const struct command cmd_rule_add = {
	.name = "rule",
	.verb = "add",
	.operands = "SANDBOX allow|deny|hold DEST",
	.summary = "Give a sandbox a standing verdict.",
	.details = "DEST is ADDR[/BITS][:PORT], with IPv6 in brackets.  Under --net record it may\n"
		   "be HOST[:PORT] or *.SUFFIX[:PORT].  The most specific rule wins; then deny.\n"
		   "Waiting holds that the new rule decides are settled.\n",
	.example = "pbctl rule add agent allow 192.0.2.0/24:443",
	.min_args = 3,
	.max_args = 3,
	.run = rule_add,
};

const struct command cmd_rule_ls = {
	.name = "rule",
	.verb = "ls",
	.operands = "[SANDBOX]",
	.summary = "List standing verdicts.",
	.details = "A verdict with the scope 'destination' is among them.\n",
	.example = "pbctl rule ls agent",
	.max_args = 1,
	.run = rule_ls,
};

const struct command cmd_rule_rm = {
	.name = "rule",
	.verb = "rm",
	.operands = "SANDBOX [allow|deny|hold] ID|DEST",
	.summary = "Remove standing verdicts.",
	.details = "It removes the rule with that id, or each rule for exactly that DEST, and\n"
		   "prints what it removed.\n",
	.example = "pbctl rule rm agent 192.0.2.0/24:443",
	.min_args = 2,
	.max_args = 3,
	.run = rule_rm,
};
