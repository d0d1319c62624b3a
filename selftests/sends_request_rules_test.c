// SPDX-License-Identifier: GPL-2.0
/* Which rule decides a request, when it is asked about and while it waits. */
#include "wire_test.h"
#include "request.h"

#define ALLOW	PBOX_ACTION_ALLOW
#define HOLD	PBOX_ACTION_HOLD
#define DENY	PBOX_ACTION_DENY

#define NAME	"api.a.test"
#define PUBLIC4	"198.51.100.7"
#define PUBLIC6	"[2001:db8::7]"
#define GUARDED	"10.1.2.3"
/* 10.0.0.0/8 */
#define GUARD	104

struct rule {
	enum pbox_action action;
	const char *dest;
};

static const struct row {
	const char *host, *addr;
	enum pbox_action action;
	int decider;		/* which of the rules, from 1; or 0 */
	struct rule rules[3];
} rows[] = {
	/* A name. */
	{ NAME, NULL, HOLD },
	{ NAME, NULL, ALLOW, 1, { { ALLOW, NAME } } },
	{ NAME, NULL, DENY, 1, { { DENY, NAME ":443" } } },
	{ NAME, NULL, ALLOW, 1, { { ALLOW, "*.a.test" } } },
	{ NAME, NULL, ALLOW, 1, { { ALLOW, "*.test:443" } } },
	{ NAME, NULL, HOLD, 0, { { ALLOW, NAME ":80" } } },
	{ NAME, NULL, HOLD, 0, { { ALLOW, "a.test" } } },
	{ NAME, NULL, HOLD, 0, { { ALLOW, "*." NAME } } },
	{ NAME, NULL, HOLD, 0, { { ALLOW, "*.pi.a.test" } } },
	{ NAME, NULL, HOLD, 0, { { ALLOW, "*.a" } } },
	{ NAME, NULL, HOLD, 0, { { ALLOW, "0.0.0.0/1" }, { ALLOW, "[::]/1" }, { ALLOW, "[::]/96" } } },
	{ NAME, NULL, ALLOW, 1, { { ALLOW, "0.0.0.0/0" } } },
	{ NAME, NULL, DENY, 1, { { DENY, "[::]/0" } } },
	{ NAME, NULL, DENY, 2, { { ALLOW, "0.0.0.0/0" }, { DENY, "[::]/0" } } },
	{ NAME, NULL, ALLOW, 2, { { DENY, "*.a.test:443" }, { ALLOW, NAME } } },
	{ NAME, NULL, ALLOW, 1, { { ALLOW, "*.a.test" }, { DENY, "*.test:443" } } },
	{ NAME, NULL, ALLOW, 2, { { DENY, "0.0.0.0/0:443" }, { ALLOW, "*.test" } } },
	{ NAME, NULL, ALLOW, 2, { { DENY, NAME }, { ALLOW, NAME ":443" } } },
	{ NAME, NULL, HOLD, 0, { { ALLOW, NAME }, { HOLD, NAME } } },
	{ NAME, NULL, DENY, 2, { { HOLD, NAME }, { DENY, NAME }, { ALLOW, NAME } } },

	/* An address, of which the rules for names say nothing. */
	{ NULL, PUBLIC4, HOLD },
	{ NULL, PUBLIC6, HOLD, 0, { { ALLOW, "*.test" } } },
	{ NULL, PUBLIC6, HOLD, 0, { { ALLOW, "0.0.0.0/0" } } },
	{ NULL, PUBLIC4, ALLOW, 1, { { ALLOW, "0.0.0.0/0" } } },
	{ NULL, PUBLIC4, DENY, 1, { { DENY, "198.51.100.0/24" } } },
	{ NULL, GUARDED, HOLD, 0, { { ALLOW, "0.0.0.0/0" } } },
	{ NULL, GUARDED, HOLD, 0, { { ALLOW, "10.0.0.0/7:443" } } },
	{ NULL, GUARDED, ALLOW, 1, { { ALLOW, "10.0.0.0/8" } } },
	{ NULL, GUARDED, DENY, 1, { { DENY, "0.0.0.0/0" } } },
	{ NULL, GUARDED, HOLD, 0, { { ALLOW, "10.0.0.0/8" }, { HOLD, GUARDED } } },

	/* The address of a name that a rule or an operator has allowed. */
	{ NAME, PUBLIC4, ALLOW },
	{ NAME, PUBLIC4, ALLOW, 0, { { HOLD, NAME } } },
	{ NAME, PUBLIC4, ALLOW, 0, { { HOLD, "0.0.0.0/0" } } },
	{ NAME, PUBLIC4, ALLOW, 1, { { ALLOW, NAME }, { DENY, "0.0.0.0/0" } } },
	{ NAME, PUBLIC4, ALLOW, 1, { { ALLOW, NAME }, { HOLD, "0.0.0.0/0" } } },
	{ NAME, PUBLIC4, DENY, 2, { { ALLOW, NAME }, { DENY, "128.0.0.0/1" } } },
	{ NAME, PUBLIC4, HOLD, 0, { { ALLOW, NAME }, { HOLD, PUBLIC4 } } },
	{ NAME, PUBLIC4, DENY, 1, { { DENY, NAME }, { ALLOW, PUBLIC4 } } },
	{ NAME, PUBLIC6, ALLOW, 1, { { ALLOW, "0.0.0.0/0" } } },
	{ NAME, PUBLIC4, ALLOW, 1, { { ALLOW, "0.0.0.0/0:443" }, { DENY, "[::]/0" } } },
	{ NAME, PUBLIC6, DENY, 2, { { ALLOW, "0.0.0.0/0:443" }, { DENY, "[::]/0" } } },
	{ NAME, PUBLIC4, DENY, 2, { { ALLOW, "[::]/0:443" }, { DENY, "0.0.0.0/0" } } },
	{ NAME, PUBLIC6, DENY, 2, { { HOLD, "0.0.0.0/0:443" }, { DENY, "[::]/0" } } },
	{ NAME, PUBLIC6, HOLD, 0, { { ALLOW, "0.0.0.0/0:443" }, { HOLD, "[::]/0" } } },
	{ NAME, GUARDED, HOLD },
	{ NAME, GUARDED, HOLD, 0, { { ALLOW, NAME } } },
	{ NAME, GUARDED, HOLD, 0, { { ALLOW, "0.0.0.0/0" } } },
	{ NAME, GUARDED, ALLOW, 1, { { ALLOW, GUARDED ":443" } } },
	{ NAME, GUARDED, DENY, 1, { { DENY, NAME } } },
	{ NAME, GUARDED, DENY, 2, { { ALLOW, NAME }, { DENY, "0.0.0.0/0" } } },
};

static struct pb_request request_of(const char *host, const char *addr)
{
	struct pb_request request = request_to(host, addr);

	request.guard = addr && !strcmp(addr, GUARDED) ? GUARD : 0;
	return request;
}

static int ask(struct wire *w, struct pb_request request, struct pb_ruling *ruling)
{
	return pb_request(w->box.client, w->box.name, &request, ruling, &w->box.err) ?:
	       (int)ruling->action;
}

static void check_row(struct __test_metadata *_metadata, struct wire *w, const struct row *row)
{
	struct pb_request request = request_of(row->host, row->addr);
	/* With more rules, the first could settle it as the rest would not. */
	uint64_t id = row->rules[1].dest ? 0 : request_hold(&w->box, request, "", 0);
	const struct wire_event *end;
	struct pb_ruling ruling;
	long rules[5] = {};
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(row->rules) && row->rules[i].dest; i++) {
		rules[i + 1] = wire_rule(w, row->rules[i].action, row->rules[i].dest);
		ASSERT_LT(0, rules[i + 1]);
	}
	EXPECT_EQ(row->action, ask(w, request, &ruling))
		TH_LOG("in row %td", row - rows);
	EXPECT_EQ(rules[row->decider], ruling.rule)
		TH_LOG("in row %td", row - rows);
	EXPECT_EQ(0, ruling.hold);
	if (id) {
		EXPECT_EQ(row->action == HOLD ? 0 : -ENOENT,
			  pb_hold_cancel(w->box.client, id, &w->box.err));
		end = wire_event(w, PBOX_EVENT_SETTLED);
		EXPECT_EQ(id, end->hold.id);
		EXPECT_EQ(row->action == ALLOW, end->outcome == PBOX_OUTCOME_APPROVED);
		EXPECT_EQ(rules[row->decider], end->rule.id);
		wire_forget_events(w);
	}
	for (i = 1; rules[i]; i++)
		ASSERT_EQ(0, pb_rule_del(w->box.client, w->box.name, rules[i], &w->box.err));
}

WIRE_TEST(the_rules_decide)
{
	unsigned int i, denials = 0;

	request_prepare(&w->box);
	ASSERT_EQ(0, wire_register(w));
	for (i = 0; i < ARRAY_SIZE(rows); i++) {
		check_row(_metadata, w, &rows[i]);
		denials += rows[i].action == DENY;
	}
	EXPECT_EQ(denials, wire_counter(w, PBOX_COUNTER_SENDS_DENIED));
}

static void check_scopes(struct __test_metadata *_metadata, struct wire *w, const char *host,
			 const char *addr, const char *dest, enum pbox_action action)
{
	struct pb_request request = request_of(host, addr);
	const struct wire_event *event;
	char text[PB_DEST_SIZE];
	struct pb_ruling ruling;
	uint64_t ids[4];
	int i;

	for (i = 0; i < ARRAY_SIZE(ids); i++)
		ids[i] = request_hold(&w->box, request, "", 0);
	for (i = PBOX_SCOPE_ONCE; i <= PBOX_SCOPE_DESTINATION; i++) {
		EXPECT_EQ(HOLD, ask(w, request, &ruling));
		EXPECT_EQ(ARRAY_SIZE(ids) - i, wire_counter(w, PBOX_COUNTER_HOLDS_WAITING));
		ASSERT_EQ(0, wire_verdict(w, ids[i], action, i));
		event = wire_event(w, PBOX_EVENT_SETTLED);
		EXPECT_EQ(ids[i], event->hold.id);
		EXPECT_EQ(i, event->scope);
		EXPECT_EQ(action == ALLOW ? PBOX_OUTCOME_APPROVED : PBOX_OUTCOME_REJECTED,
			  event->outcome);
		EXPECT_EQ(getpid(), event->by.pid);
	}
	EXPECT_EQ(ids[3], wire_event(w, PBOX_EVENT_SETTLED)->hold.id);
	event = wire_event(w, PBOX_EVENT_RULE_ADDED);
	EXPECT_STREQ(dest, pb_format_dest(&event->rule.dest, text));
	EXPECT_EQ(action, ask(w, request, &ruling));
	EXPECT_EQ(event->rule.id, ruling.rule);
	request.dest.port++;
	EXPECT_EQ(HOLD, ask(w, request, &ruling));
	ASSERT_EQ(0, pb_rule_del(w->box.client, w->box.name, event->rule.id, &w->box.err));
}

WIRE_TEST(a_verdict_reaches_as_far_as_its_scope)
{
	struct pb_request request = request_of(NAME, PUBLIC4);
	struct pb_ruling ruling;
	uint64_t id;
	long rule;

	request_prepare(&w->box);
	ASSERT_EQ(0, wire_register(w));
	for (int action = DENY; action <= ALLOW; action += ALLOW - DENY) {
		check_scopes(_metadata, w, NAME, NULL, NAME ":443", action);
		check_scopes(_metadata, w, NULL, PUBLIC6, PUBLIC6 ":443", action);
		check_scopes(_metadata, w, NULL, GUARDED, GUARDED ":443", action);
		check_scopes(_metadata, w, NAME, GUARDED, GUARDED ":443", action);
	}

	/* It outranks the rule that asked for it. */
	ASSERT_LT(0, wire_rule(w, HOLD, NAME ":443"));
	id = request_hold(&w->box, request_of(NAME, NULL), "", 0);
	ASSERT_EQ(0, wire_verdict(w, id, ALLOW, PBOX_SCOPE_DESTINATION));
	EXPECT_EQ(ALLOW, ask(w, request_of(NAME, NULL), &ruling));

	/* No one has approved an address just by ceasing to ask about it. */
	ASSERT_EQ(0, pb_rule_del(w->box.client, w->box.name, ruling.rule, &w->box.err));
	rule = wire_rule(w, HOLD, PUBLIC4);
	ASSERT_NE(0, request_hold(&w->box, request, "", 0));
	ASSERT_EQ(0, pb_rule_del(w->box.client, w->box.name, rule, &w->box.err));
	EXPECT_EQ(1, wire_counter(w, PBOX_COUNTER_HOLDS_WAITING));
}

WIRE_TEST(names_are_spelt_one_way)
{
	static const char *const bad[] = {
		"A.test", "a.test.", ".a", "a..test", "*", "*.", "*.*.a", "a.*", "*a", "a b", "a:1", "é",
	};
	struct pb_dest dest = {};
	struct pb_ruling ruling;
	unsigned int i;

	request_prepare(&w->box);
	ASSERT_EQ(0, wire_register(w));
	for (i = 0; i < ARRAY_SIZE(bad); i++) {
		strcpy(dest.host, bad[i]);
		EXPECT_EQ(-EINVAL, pb_rule_add(w->box.client, w->box.name, ALLOW, &dest, NULL,
					       &w->box.err));
		EXPECT_EQ(-EINVAL, ask(w, request_to(bad[i], NULL), &ruling));
	}
	EXPECT_EQ(-EINVAL, ask(w, request_to("*.test", NULL), &ruling));

	memset(dest.host, 'a', sizeof(dest.host) - 1);
	ASSERT_EQ(0, pb_rule_add(w->box.client, w->box.name, ALLOW, &dest, NULL, &w->box.err));
	EXPECT_STREQ(dest.host, wire_event(w, PBOX_EVENT_RULE_ADDED)->rule.dest.host);
	EXPECT_EQ(ALLOW, ask(w, request_to(dest.host, NULL), &ruling));
	EXPECT_EQ(2, wire_rule(w, ALLOW, "a.test"));
	EXPECT_EQ(3, wire_rule(w, ALLOW, "b.test"));
	EXPECT_EQ(2, wire_rule(w, ALLOW, "a.test"));
}

TEST_HARNESS_MAIN
