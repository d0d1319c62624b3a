// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <fcntl.h>

#include "evidence_fixture.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/member.h"

#define __autoroster	__cleanup(roster_close)

static struct roster lock(void)
{
	struct roster roster = ROSTER_INIT;
	struct pb_error err;

	setenv("PBOX_STATE", "state", 1);
	expect_ok(roster_lock(&roster, "lab", NULL, &err), &err);
	return roster;
}

/* Returns the descriptor that keeps it a member. */
static int join(unsigned int expected)
{
	__autoroster struct roster roster = lock();
	struct pb_error err;
	int entry;

	assert_int_equal(roster_free_number(&roster), expected);
	entry = roster_add(&roster, expected, json_pack("{ss,si}", "id", "a-1", "joined", 50), &err);
	assert_true(entry >= 0);
	return entry;
}

static void numbers_are_reused_last_and_run_out(void **state)
{
	int entries[LINKS_LAST + 1];
	struct roster roster;

	for (unsigned int number = LINKS_FIRST; number <= LINKS_LAST; number++) {
		entries[number] = join(number);
		if (number == 10)
			close(entries[5]);
	}
	entries[5] = join(5);
	roster = lock();
	assert_int_equal(roster_free_number(&roster), 0);
	assert_false(roster_unlock(&roster));
	roster_close(&roster);

	for (unsigned int number = LINKS_FIRST; number <= LINKS_LAST; number++)
		close(entries[number]);
	roster = lock();
	roster_close(&roster);
	assert_int_equal(folder_entries("state/networks"), 0);
}

static void count_removed(const char *kind, const char *name, const struct pb_error *failure,
			  void *arg)
{
	assert_null(failure);
	assert_string_equal(name, "lab");
	++*(int *)arg;
}

static void a_sweep_spares_a_network_in_use(void **state)
{
	struct roster joining = lock();
	int entry, removed = 0;

	roster_sweep(count_removed, &removed);
	roster_close(&joining);
	entry = join(LINKS_FIRST);
	roster_sweep(count_removed, &removed);
	assert_int_equal(removed, 0);

	close(entry);
	folder_put_text("state/networks/lab/3.new", "{\"form");
	roster_sweep(count_removed, &removed);
	assert_int_equal(removed, 1);
	assert_int_equal(folder_entries("state/networks"), 0);
}

static void a_newer_member_is_not_misread(void **state)
{
	__autoclose int entry = join(LINKS_FIRST);
	__autoroster struct roster roster = ROSTER_INIT;
	struct pb_error err;

	assert_int_equal(truncate("state/networks/lab/2", 0), 0);
	assert_int_equal(write_file(AT_FDCWD, "state/networks/lab/2", "{\"format\":2}"), 0);
	expect_error(roster_lock(&roster, "lab", NULL, &err), &err, EPROTO, "newer pbox");
}

static void a_peer_is_who_had_the_address_then(void **state)
{
	__autoclose int entry = join(LINKS_FIRST);
	struct member member = { .roster = lock() };
	struct pb_dest dest = { .addr.s6_addr[15] = LINKS_FIRST };

	expect_json(member_peer(&member, &dest, 50), "\"a-1\"");
	assert_null(member_peer(&member, &dest, 49));
	close_fd(&entry);
	assert_null(member_peer(&member, &dest, 50));
	dest.addr.s6_addr[15] = 255;
	assert_null(member_peer(&member, &dest, 50));
	roster_close(&member.roster);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		folder_test(numbers_are_reused_last_and_run_out),
		folder_test(a_sweep_spares_a_network_in_use),
		folder_test(a_newer_member_is_not_misread),
		folder_test(a_peer_is_who_had_the_address_then),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
