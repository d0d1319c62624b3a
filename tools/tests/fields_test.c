// SPDX-License-Identifier: GPL-2.0
/* An event's fields are the same in the log as when they are made an object. */
#include <string.h>

#include "evidence_fixture.h"
#include "session/fields.h"

#define WANTED	"{\"A\":0,\"B\":1,\"C\":2,\"D\":3,\"E\":4,\"F\":5,\"G\":6,\"H\":7,\"I\":8,\"J\":9," \
		"\"argv\":[\"a\",\"\"],\"bad\":\"\xef\xbf\xbd\",\"bad_base64\":\"/w==\"," \
		"\"flag\":true,\"last\":\"\",\"least\":-1,\"path\":\"\\\"\\n\u00e9\"}"

/* More than fit among the members. */
static void fill(struct fields *fields)
{
	static const char *const keys[] = { "J", "I", "H", "G", "F", "E", "D", "C", "B", "A" };

	fields_string(fields, "path", "\"\n\u00e9");
	fields_string(fields, "bad", "\xff");
	fields_flag(fields, "flag");
	for (int i = 0; i < 10; i++)
		fields_integer(fields, keys[i], 9 - i);
	fields_integer(fields, "least", -1);
	fields_string(fields, "last", "");
	fields_strings(fields, "argv", (char *[]){ "a", "", NULL });
	assert_int_equal(fields->count, EVIDENCE_MAX_MEMBERS);
}

static void as_an_object(void **state)
{
	struct fields fields = {};

	fill(&fields);
	expect_json(fields_to_json(&fields), WANTED);
	expect_json(fields_to_json(&fields), "{}");
}

static void in_the_log(void **state)
{
	static const char *const header[] = { "prev", "seq", "time", "type" };
	char *log __autofree = NULL;
	struct fields fields = {};
	struct evidence *ev;
	struct pb_error err;
	json_t *event;

	fill(&fields);
	expect_ok(evidence_create("evidence", &ev, &err), &err);
	expect_ok(evidence_append_with(ev, "file", fields.rest, fields.members, fields.count, &err),
		  &err);
	expect_ok(evidence_append_with(ev, "file", NULL, fields.members, 1, &err), &err);
	expect_ok(folder_seal(ev, &err), &err);
	evidence_close(ev);
	expect_ok(folder_verify("evidence", &err), &err);

	log = folder_get("evidence/" EVIDENCE_EVENTS, NULL);
	expect_ok(jcs_parse_canonical(log, strcspn(log, "\n"), &event, &err), &err);
	for (size_t i = 0; i < ARRAY_SIZE(header); i++)
		assert_int_equal(json_object_del(event, header[i]), 0);
	expect_json(event, WANTED);
}

static void a_member_cannot_replace_the_header(void **state)
{
	const struct jcs_member member = { "seq", .integer = 7 };
	struct evidence *ev;
	struct pb_error err;

	expect_ok(evidence_create("evidence", &ev, &err), &err);
	expect_error(evidence_append_with(ev, "file", NULL, &member, 1, &err), &err, EINVAL, "seq");
	evidence_discard(ev);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(as_an_object),
		folder_test(in_the_log),
		folder_test(a_member_cannot_replace_the_header),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
