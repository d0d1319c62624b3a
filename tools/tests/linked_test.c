// SPDX-License-Identifier: GPL-2.0
#include <elf.h>
#include <string.h>

#include "evidence_fixture.h"
#include "session/alloc.h"
#include "session/config.h"
#include "session/linked.h"

static void a_program_names_its_loader_and_libraries(void **state)
{
	__autofree char *loader = NULL;
	bool has_loader = false, has_libc = false;
	struct pb_error err;
	char **paths;

	/* The caller's environment is not the program's. */
	setenv("LD_PRELOAD", "libm.so.6", 1);
	expect_ok(linked_files("/bin/true", &paths, &err), &err);
	unsetenv("LD_PRELOAD");
	expect_ok(linked_loader("/bin/true", &loader, &err), &err);
	for (char **path = paths; *path; path++) {
		assert_int_equal(access(*path, R_OK), 0);
		assert_true(path == paths || strcmp(path[-1], *path) < 0);
		assert_null(strstr(*path, "libm.so"));
		has_loader |= !strcmp(*path, loader);
		has_libc |= !strcmp(strrchr(*path, '/'), "/libc.so.6");
	}
	assert_true(has_loader && has_libc);
	strings_free(paths);
}

static void a_static_program_needs_nothing(void **state)
{
	const Elf64_Ehdr head = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64 },
		.e_phentsize = sizeof(Elf64_Phdr),
	};
	struct pb_error err;
	char **paths;

	folder_put("static", &head, sizeof(head));
	expect_ok(linked_files("static", &paths, &err), &err);
	assert_null(paths[0]);
	strings_free(paths);
}

static void what_cannot_run_is_refused(void **state)
{
	size_t len;
	__autofree char *program = folder_get("/bin/true", &len);
	char *name = memmem(program, len, "libc.so.6", 9), **paths;
	struct pb_error err;

	expect_error(linked_files("absent", &paths, &err), &err, ENOENT, "absent");
	folder_put_text("script", "#!/bin/sh\n");
	expect_error(linked_files("script", &paths, &err), &err, ENOEXEC, "not a 64-bit ELF");
	folder_put("short", program, sizeof(Elf64_Ehdr) + 8);
	expect_error(linked_files("short", &paths, &err), &err, ENOEXEC, "not a 64-bit ELF");
	name[3] = 'Q';
	folder_put("lacking", program, len);
	expect_error(linked_files("lacking", &paths, &err), &err, ELIBACC, "libQ.so.6");
	assert_null(paths);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		folder_test(a_program_names_its_loader_and_libraries),
		folder_test(a_static_program_needs_nothing),
		folder_test(what_cannot_run_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
