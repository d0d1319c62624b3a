// SPDX-License-Identifier: GPL-2.0
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <cmocka.h>

#include <linux/genetlink.h>

#include "names.h"
#include "wire.h"

static void every_number_has_its_own_name(void **state)
{
	static const struct {
		const char *(*name)(unsigned int number);
		unsigned int first, last;
	} cases[] = {
		{ pb_counter_name, PBOX_COUNTER_TASKS, __PBOX_COUNTER_COUNT - 1 },
		{ pb_file_class_name, 0, PBOX_FILE_PASSTHROUGH },
		{ pb_file_op_name, 0, PBOX_OP_ATTR },
		{ pb_net_mode_name, 0, PBOX_NET_RECORD },
		{ pb_hold_kind_name, 0, PBOX_HOLD_REQUEST },
		{ pb_action_name, 0, PBOX_ACTION_ALLOW },
		{ pb_scope_name, 0, PBOX_SCOPE_DESTINATION },
		{ pb_outcome_name, 0, PBOX_OUTCOME_CANCELLED },
		{ pb_guard_kind_name, PBOX_GUARD_CPUINFO, __PBOX_GUARD_COUNT - 1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_string_equal(cases[i].name(UINT32_MAX), "unknown");
		for (unsigned int a = cases[i].first; a <= cases[i].last; a++) {
			assert_string_not_equal(cases[i].name(a), "unknown");
			for (unsigned int b = cases[i].first; b < a; b++)
				assert_string_not_equal(cases[i].name(a), cases[i].name(b));
		}
	}
	assert_string_equal(pb_proto_name(0), "any");
	assert_string_equal(pb_proto_name(IPPROTO_UDP), "udp");
	assert_string_equal(pb_proto_name(IPPROTO_ICMP), "unknown");
}

static void sandbox_names(void **state)
{
	static const char *const bad[] = { "", ".", "..", "-a", "_a", "a/b", "a b", "a\n", "é" };
	char longest[PBOX_NAME_SIZE + 1] = {};
	struct pb_error err;

	assert_int_equal(pb_check_name("0a_B.c-", &err), 0);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_equal(pb_check_name(bad[i], &err), -EINVAL);
	memset(longest, 'a', PBOX_NAME_SIZE - 1);
	assert_int_equal(pb_check_name(longest, &err), 0);
	longest[PBOX_NAME_SIZE - 1] = 'a';
	assert_int_equal(pb_check_name(longest, &err), -EINVAL);
}

static struct nlmsghdr *begin_event(uint8_t type)
{
	static uint64_t buffer[512];
	struct nlmsghdr *msg = mnl_nlmsg_put_header(buffer);
	struct genlmsghdr *genl = mnl_nlmsg_put_extra_header(msg, sizeof(*genl));

	genl->cmd = type;
	mnl_attr_put_strz(msg, PBOX_A_SANDBOX, "box");
	return msg;
}

static void a_verdict_is_decoded(void **state)
{
	struct nlmsghdr *msg = begin_event(PBOX_EVENT_SETTLED);
	char dest[PB_DEST_SIZE];
	struct pb_event event;
	struct nlattr *nest;

	mnl_attr_put_u64(msg, PBOX_A_HOLD_ID, 1ULL << 40);
	mnl_attr_put(msg, PBOX_A_ADDR, 16, "\0\0\0\0\0\0\0\0\0\0\xff\xff\xc0\0\2\1");
	mnl_attr_put_u16(msg, PBOX_A_PORT, 443);
	mnl_attr_put_u32(msg, PBOX_A_PID, 10);
	mnl_attr_put_u8(msg, PBOX_A_OUTCOME, PBOX_OUTCOME_REJECTED);
	mnl_attr_put_u64(msg, PBOX_A_RULE_ID, 3);
	nest = mnl_attr_nest_start(msg, PBOX_A_OPERATOR);
	mnl_attr_put_u32(msg, PBOX_A_PID, 20);
	mnl_attr_put_strz(msg, PBOX_A_COMM, "pbctl");
	mnl_attr_nest_end(msg, nest);

	assert_true(pb_decode_event(msg, &event));
	assert_string_equal(event.hold.sandbox, "box");
	assert_int_equal(event.hold.id, 1ULL << 40);
	assert_string_equal(pb_format_dest(&event.hold.dest, dest), "192.0.2.1:443");
	assert_int_equal(event.hold.pid, 10);
	assert_int_equal(event.outcome, PBOX_OUTCOME_REJECTED);
	assert_int_equal(event.rule.id, 3);
	assert_true(event.by.known && !event.by.has_loginuid);
	assert_int_equal(event.by.pid, 20);
	assert_string_equal(event.by.comm, "pbctl");
}

static void what_is_unknown_or_malformed_is_ignored(void **state)
{
	struct nlmsghdr *msg = begin_event(PBOX_EVENT_EXEC);
	struct pb_event event;

	mnl_attr_put_u32(msg, __PBOX_A_COUNT + 100, 1);
	mnl_attr_put_str(msg, PBOX_A_EXE, "with no NUL");
	mnl_attr_put(msg, PBOX_A_PID, 3, "abc");
	mnl_attr_put(msg, PBOX_A_ARGV, 5, "ls\0-l");

	assert_true(pb_decode_event(msg, &event));
	assert_string_equal(event.exe, "");
	assert_string_equal(event.path, "");
	assert_int_equal(event.pid, 0);
	assert_int_equal(event.data_len, 5);
	assert_memory_equal(event.data, "ls\0-l", 5);
	assert_false(event.by.known);

	assert_false(pb_decode_event(begin_event(UINT8_MAX), &event));
	assert_false(pb_decode_event(begin_event(PBOX_CMD_VERDICT), &event));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_number_has_its_own_name),
		cmocka_unit_test(sandbox_names),
		cmocka_unit_test(a_verdict_is_decoded),
		cmocka_unit_test(what_is_unknown_or_malformed_is_ignored),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
