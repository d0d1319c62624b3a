// SPDX-License-Identifier: GPL-2.0
/* The kit and its cache, from a small made-up kernel and modules. */
#include <asm/bootparam.h>
#include <elf.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <zlib.h>

#include "evidence_fixture.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "vm/kit.h"

#define CACHE		"state/kits"
#define PAYLOAD_AT	1024
#define MUTANTS		3000
#define RIVALS		6

struct note {
	Elf64_Nhdr head;
	char owner[4], body[4];
};

struct kernel {
	Elf64_Ehdr head;
	Elf64_Phdr part;
	struct note note;
};

struct module {
	Elf64_Ehdr head;
	char names[40], info[32], debug[16];
	struct note id;
	Elf64_Shdr parts[5];
	char signature[16];
};

#define IDENT	{ ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64 }
#define SECTION(name, type, member) { \
	.sh_name = (name), .sh_type = (type), .sh_offset = offsetof(struct module, member), \
	.sh_size = sizeof(((struct module *)0)->member) }

static const struct kernel a_kernel = {
	.head = { .e_ident = IDENT, .e_phoff = offsetof(struct kernel, part),
		  .e_phentsize = sizeof(Elf64_Phdr), .e_phnum = 1 },
	.part = { .p_type = PT_NOTE, .p_offset = offsetof(struct kernel, note),
		  .p_filesz = sizeof(struct note) },
	.note = { { 4, 4, 18 }, "Xen", "pvh" },
};

static const struct module a_module = {
	.head = { .e_ident = IDENT, .e_type = ET_REL, .e_shoff = offsetof(struct module, parts),
		  .e_shentsize = sizeof(Elf64_Shdr), .e_shnum = 5, .e_shstrndx = 1 },
	.names = "\0.modinfo\0.debug_str",
	.info = "vermagic=1.0 SMP",
	.debug = "/one/folder",
	.id = { { 4, 4, NT_GNU_BUILD_ID }, "GNU", "id1" },
	.parts = { {}, SECTION(0, SHT_STRTAB, names), SECTION(1, SHT_PROGBITS, info),
		   SECTION(10, SHT_PROGBITS, debug), SECTION(0, SHT_NOTE, id) },
	.signature = "one signer",
};

static struct kit_sources sources;
static struct pb_error err;

static void put_kernel(const struct kernel *kernel)
{
	struct setup_header head = { .setup_sects = 1, .version = 0x20f };
	uint8_t image[2 * PAYLOAD_AT] = {};
	struct kernel copy = *kernel;
	z_stream zlib = {
		.next_in = (void *)&copy, .avail_in = sizeof(copy),
		.next_out = image + PAYLOAD_AT, .avail_out = PAYLOAD_AT,
	};

	assert_int_equal(deflateInit2(&zlib, 1, Z_DEFLATED, MAX_WBITS + 16, 8, 0), Z_OK);
	assert_int_equal(deflate(&zlib, Z_FINISH), Z_STREAM_END);
	head.payload_length = zlib.total_out;
	deflateEnd(&zlib);
	memcpy(&head.header, "HdrS", 4);
	memcpy(image + offsetof(struct boot_params, hdr), &head, sizeof(head));
	folder_put("vmlinuz", image, sizeof(image));
}

static void put_module(const char *path, const char *info)
{
	struct module module = a_module;

	snprintf(module.info, sizeof(module.info), "%s", info);
	folder_put(path, &module, sizeof(module));
}

static int enter(void **state)
{
	static const char *const files[] = {
		"virtio_mmio", "virtio-ring", "vsock", "vmw_vsock_virtio_transport", "ext4", "card",
		"drm", "pbox",
	};

	folder_enter(state);
	setenv("PBOX_STATE", "state", 1);
	put_kernel(&a_kernel);
	folder_put("program", &a_kernel, sizeof(a_kernel));
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		__autofree char *path = xasprintf("m/k/%s.ko", files[i]);

		put_module(path, a_module.info);
	}
	folder_put_text("m/modules.dep", "k/ext4.ko:\nk/virtio_mmio.ko: k/virtio-ring.ko\n"
			"k/vmw_vsock_virtio_transport.ko: k/vsock.ko k/virtio-ring.ko\n"
			"k/card.ko: k/drm.ko\nk/pbox.ko:\n");
	folder_put_text("m/modules.builtin", "k/virtio_pci.ko\nk/virtio_blk.ko\nk/overlay.ko\n"
			"k/crc32c-generic.ko\nk/veth.ko\n");
	folder_put_text("m/modules.alias",
			"# Aliases\nalias pci:v1234d* card\nalias pci:v9* other\n");
	sources = (struct kit_sources) {
		.release = xstrdup("1.0"), .image = xstrdup("vmlinuz"), .modules = xstrdup("m"),
		.module = kit_installed_module("m"), .agent = xstrdup("program"),
		.runtime = xstrdup("program"), .init = xstrdup("program"),
	};
	return 0;
}

static int leave(void **state)
{
	kit_sources_free(&sources);
	return folder_leave(state);
}

#define kit_test(fn)	cmocka_unit_test_setup_teardown(fn, enter, leave)

static json_t *build(bool cached, const char *folder)
{
	__autoclose int dir = mkdir(folder, 0700) ?: open(folder, FOLDER_FLAGS);
	json_t *record = json_object();

	assert_return_code(dir, errno);
	expect_ok(kit_build(&sources, cached, dir, record, &err), &err);
	return record;
}

static void expect_refusal(int code, const char *text)
{
	__autojson json_t *record = json_object();

	expect_error(kit_build(&sources, true, -1, record, &err), &err, code, text);
	assert_int_equal(access(CACHE "/draft", F_OK), -1);
}

/* What is cached is what a fresh build gives, and the record tells the truth of it. */
static ino_t expect_current(void)
{
	__autojson json_t *cached = build(true, "cached"), *fresh = build(false, "fresh");
	size_t len;
	__autofree char *bytes = folder_get("cached/initramfs", &len);
	char hex[SHA256_HEX_SIZE];
	struct stat st;

	assert_true(json_equal(cached, fresh));
	expect_ok(digest_of(bytes, len, hex, &err), &err);
	assert_string_equal(hex, json_string_value(json_object_get(json_object_get(cached,
										   "initramfs"),
								   "sha256")));
	assert_return_code(stat("cached/initramfs", &st), errno);
	assert_int_equal(st.st_mode & ACCESSPERMS, 0444);
	folder_remove("cached");
	folder_remove("fresh");
	return st.st_ino;
}

static void modules_come_after_what_they_need(void **state)
{
	__cleanup(kit_plan_free) struct kit_plan plan = {};
	static const char *const names[] = {
		"init", "modules/devices/005-drm.ko", "modules/devices/006-card.ko",
		"modules/link/000-virtio-ring.ko", "modules/link/001-virtio_mmio.ko",
		"modules/link/002-vsock.ko", "modules/link/003-vmw_vsock_virtio_transport.ko",
		"modules/pbox.ko", "modules/sandbox/004-ext4.ko", "usr/bin/catatonit",
		"usr/bin/runc",
	};

	sources.runc = true;
	kit_add_alias(&sources, "pci:v1234d5678");
	expect_ok(kit_plan(&plan, &sources, &err), &err);
	assert_int_equal(plan.count, ARRAY_SIZE(names));
	for (size_t i = 0; i < plan.count; i++)
		assert_string_equal(plan.files[i].name, names[i]);
}

static void a_build_s_folder_and_signer_leave_no_trace(void **state)
{
	__autojson json_t *one = build(false, "one"), *two = NULL, *three = NULL;
	struct module module = a_module;
	struct kernel program = a_kernel;

	strcpy(module.debug, "/another");
	strcpy(module.id.body, "id2");
	strcpy(module.signature, "another");
	folder_put(sources.module, &module, sizeof(module));
	two = build(false, "two");
	assert_true(json_equal(one, two));
	put_module(sources.module, "vermagic=1.0 UP");
	three = build(false, "three");
	assert_false(json_equal(json_object_get(one, "module"), json_object_get(three, "module")));

	program.note = a_module.id;
	expect_ok(kit_trim_program(&(struct kit_bytes){ (char *)&program, sizeof(program) }, &err),
		  &err);
	assert_memory_equal(program.note.body, "\0\0\0", 4);
}

static void a_hit_is_never_stale(void **state)
{
	ino_t first = expect_current();
	struct kernel kernel = a_kernel;
	struct stat st;

	/* With this link, no new file could have the same number. */
	json_decref(build(true, "held"));
	assert_int_equal(expect_current(), first);
	assert_int_equal(folder_entries(CACHE), 2);

	/* The same inode, size and mtime, and as soon after the last build as can be. */
	for (int i = 0; i < KIT_CACHED_MAX + 1; i++) {
		__autofree char *info = xasprintf("vermagic=1.0 %d", i);

		assert_return_code(stat("m/k/ext4.ko", &st), errno);
		put_module("m/k/ext4.ko", info);
		utimensat(AT_FDCWD, "m/k/ext4.ko", (struct timespec[]) { st.st_atim, st.st_mtim },
			  0);
		expect_current();
	}
	assert_int_equal(folder_entries(CACHE), KIT_CACHED_MAX);
	kernel.note.body[0]++;
	put_kernel(&kernel);
	expect_current();
	kit_add_alias(&sources, "pci:v1234d1");
	expect_current();
	sources.runc = true;
	expect_current();
}

static void a_touched_entry_is_made_again(void **state)
{
	json_decref(build(true, "held"));
	assert_return_code(chmod("held/initramfs", 0644), errno);
	assert_return_code(write_file(AT_FDCWD, "held/initramfs", "X"), errno);
	expect_current();
}

static void count_removed(const char *kind, const char *name, const struct pb_error *failure,
			  void *arg)
{
	assert_null(failure);
	++*(int *)arg;
}

static void expect_swept(int wanted)
{
	int count = 0;

	kit_cache_sweep(count_removed, &count);
	assert_int_equal(count, wanted);
}

static void gc_drops_what_is_half_made_or_idle(void **state)
{
	__autoclosedir DIR *listing = NULL;

	expect_swept(0);
	folder_put_text(CACHE "/draft/vmlinux", "a crash left this");
	json_decref(build(true, "held"));
	expect_swept(0);
	listing = opendir(CACHE);
	for (struct dirent *entry; (entry = next_entry(listing));)
		utimensat(dirfd(listing), entry->d_name, (struct timespec[2]) {}, 0);
	folder_put_text(CACHE "/draft/vmlinux", "and this");
	expect_swept(3);
	assert_int_equal(folder_entries(CACHE), 0);
	assert_int_equal(folder_entries("held"), 2);
}

static void sessions_that_start_together_share_one(void **state)
{
	__autojson json_t *record = json_object();
	int status;

	for (int i = 0; i < RIVALS; i++) {
		if (!fork())
			_exit(!!kit_build(&sources, true, -1, record, &err));
	}
	for (int i = 0; i < RIVALS; i++) {
		assert_return_code(wait(&status), errno);
		assert_int_equal(status, 0);
	}
	expect_current();
	assert_int_equal(folder_entries(CACHE), 2);
}

static void what_would_not_boot_is_refused(void **state)
{
	struct kernel kernel = a_kernel;

	put_module(sources.module, "vermagic=1.0.1 SMP");
	expect_refusal(ENOEXEC, "pbox.ko: it was not built for kernel 1.0");
	folder_put_text(sources.module, "text");
	expect_refusal(ENOEXEC, "not a kernel module");
	kernel.note.head.n_type++;
	put_kernel(&kernel);
	expect_refusal(ENOEXEC, "lacks CONFIG_PVH");
	assert_return_code(truncate("vmlinuz", PAYLOAD_AT + 20), errno);
	expect_refusal(ENOEXEC, "truncated");
	folder_put_text("vmlinuz", "text");
	expect_refusal(ENOEXEC, "not a bzImage");
	folder_put_text("m/modules.builtin", "");
	expect_refusal(ENOENT, "has no module virtio_pci");
	unlink("m/modules.dep");
	expect_refusal(ENOENT, "run 'depmod m'");
}

static struct kit_bytes mutant(const void *sound, size_t len, uint64_t *seed)
{
	struct kit_bytes file = { memcpy(must(malloc(len)), sound, len), len };

	for (int i = 0; i < 3; i++)
		file.data[seeded_next(seed) % len] = (char)seeded_next(seed);
	return file;
}

/* The sanitizers are the judges of what is read and written. */
static void damaged_elf_is_refused_or_kept_in_bounds(void **state)
{
	unsigned int refused = 0;
	uint64_t seed = 3;

	for (int i = 0; i < MUTANTS; i++) {
		struct kit_bytes module = mutant(&a_module, sizeof(a_module), &seed);
		struct kit_bytes program = mutant(&a_kernel, sizeof(a_kernel), &seed);

		kit_has_pvh_entry(&program);
		refused += !!kit_trim_program(&program, &err);
		refused += !!kit_trim_module(&module, "1.0", &err);
		assert_in_range(program.len, sizeof(Elf64_Ehdr), sizeof(a_kernel));
		free(module.data);
		free(program.data);
	}
	assert_in_range(refused, 1, 2 * MUTANTS - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		kit_test(modules_come_after_what_they_need),
		kit_test(a_build_s_folder_and_signer_leave_no_trace),
		kit_test(a_hit_is_never_stale),
		kit_test(a_touched_entry_is_made_again),
		kit_test(gc_drops_what_is_half_made_or_idle),
		kit_test(sessions_that_start_together_share_one),
		kit_test(what_would_not_boot_is_refused),
		cmocka_unit_test(damaged_elf_is_refused_or_kept_in_bounds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
