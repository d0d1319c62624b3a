// SPDX-License-Identifier: GPL-2.0
/* The VMMs' interface, against selftests/standins/vmm.py and with no sandbox around it. */
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "evidence/digest.h"
#include "evidence_fixture.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "vm/vmm.h"

#define FIRECRACKER	"firecracker"
#define CLOUD		"cloud-hypervisor"
#define PANIC		"[    1.5] Kernel panic - not syncing: no luck\r\n"
#define WORDS(...)	((const char *[]){ __VA_ARGS__, NULL })
#define rig_test(fn)	cmocka_unit_test_setup_teardown(fn, rig_enter, rig_leave)

static char *standin, *sample, *chosen;
static struct pb_error err;
static struct loop loop;
static struct config config;
static struct session session;
static struct vm vm;
static struct child process;
static void (*on_end)(struct vm *vm, int status);

static void process_ended(struct child *child)
{
	on_end(&vm, child->status);
}

/* The linker puts this in the place of vm_jail_run(). */
int run_unjailed(struct vm *which, char *const *argv, const int *fds,
		 void (*ended)(struct vm *vm, int status), struct pb_error *why)
	__asm__("__wrap_vm_jail_run");

int run_unjailed(struct vm *which, char *const *argv, const int *fds,
		 void (*ended)(struct vm *vm, int status), struct pb_error *why)
{
	on_end = ended;
	process.ended = process_ended;
	return loop_spawn(&loop, &process, (const char *const *)argv, fds, 3, why);
}

static void end_process(void)
{
	vm.stopping = true;
	if (process.running)
		kill(process.pid, SIGKILL);
	while (process.running)
		loop_wait(&loop, FOREVER);
}

static void clear(void)
{
	end_process();
	vmm_release(&vm);
	evidence_discard(session.evidence);
	json_decref(vm.record);
	json_decref(session.tools);
	close_fd(&vm.dir);
	folder_remove("vm");
}

static void set_up(void)
{
	static const char *const files[] = { "vm/kernel", "vm/initramfs", "vm/image", "vm/work" };

	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		folder_put_text(files[i], "");
	assert_int_equal(mkdir("vm/" VM_RUN, 0700), 0);
	config = (struct config){ .vmm = chosen };
	session = (struct session){
		.loop = &loop, .config = &config, .tools = json_object(), .cgroup = -1
	};
	vm = (struct vm){
		.session = &session, .dir = open("vm", FOLDER_FLAGS),
		.record = json_object(),
		.machine = {
			.kernel = "kernel", .initramfs = "initramfs", .options = "quiet", .cpus = 2,
			.memory = 6ULL << 30, .disks = { { "image", false }, { "work", true } },
			.nr_disks = 2,
		},
	};
}

static int rig_enter(void **state)
{
	folder_enter(state);
	setenv("PBOX_STATE", "state", 1);
	expect_ok(loop_init(&loop, &err), &err);
	set_up();
	return 0;
}

static int rig_leave(void **state)
{
	clear();
	loop_free(&loop);
	return folder_leave(state);
}

/* Returns its exit status, and leaves what it said in the file "said". */
static int run_standin(const char *const *first, const char *const *rest)
{
	const char *argv[16] = { standin };
	size_t count = 1;
	int status;
	pid_t pid;

	while (*first)
		argv[count++] = *first++;
	while (rest && *rest)
		argv[count++] = *rest++;
	pid = fork();
	if (!pid && freopen("said", "w", stderr))
		execv(standin, (char *const *)argv);
	if (!pid)
		_exit(127);
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_true(WIFEXITED(status));
	return WEXITSTATUS(status);
}

static void make(const char *kind, const char *const *faults)
{
	assert_int_equal(run_standin(WORDS("make", kind, "standin", "root=vm"), faults), 0);
}

/* The stand-in has no KVM to show, so that is not asked of it. */
static void choose(const char *kind, const char *const *faults)
{
	clear();
	set_up();
	make(kind, faults);
	expect_ok(vmm_choose(&vm, &err), &err);
	config.emulate = true;
}

static int boot(void)
{
	int fd = vmm_start(&vm, &err);
	char text[8] = "";

	expect_ok(MIN(fd, 0), &err);
	assert_int_equal(read(fd, text, sizeof(text)), 5);
	assert_string_equal(text, "hello");
	return fd;
}

static json_t *recorded(const char *name)
{
	return json_incref(json_object_get(json_object_get(vm.record, "vmm"), name));
}

static void expect_bodies(const char *const *expected)
{
	__autojson json_t *requests = recorded("requests");
	size_t i = 0;

	for (; *expected; expected += 2, i++) {
		json_t *request = json_array_get(requests, i);

		assert_string_equal(json_string_value(json_object_get(request, "path")), *expected);
		expect_json(json_incref(json_object_get(request, "body")), expected[1]);
	}
	assert_int_equal(json_array_size(requests), i);
}

static void firecracker_gets_the_machine(void **state)
{
	char hash[SHA256_HEX_SIZE];
	__autojson json_t *sha256 = NULL;
	__autofree char *program = NULL;
	size_t len;

	choose(FIRECRACKER, NULL);
	close(boot());
	expect_bodies(WORDS("/machine-config", "{\"mem_size_mib\":6144,\"vcpu_count\":2}",
			    "/boot-source",
			    "{\"boot_args\":\"quiet console=ttyS0 reboot=k panic=-1 i8042.noaux "
			    "i8042.nomux i8042.dumbkbd\",\"initrd_path\":\"/vm/initramfs\","
			    "\"kernel_image_path\":\"/vm/kernel\"}",
			    "/drives/disk0",
			    "{\"drive_id\":\"disk0\",\"is_read_only\":true,"
			    "\"is_root_device\":false,\"path_on_host\":\"/vm/image\"}",
			    "/drives/disk1",
			    "{\"drive_id\":\"disk1\",\"is_read_only\":false,"
			    "\"is_root_device\":false,\"path_on_host\":\"/vm/work\"}",
			    "/vsock", "{\"guest_cid\":3,\"uds_path\":\"/vm/run/guest\"}",
			    "/actions", "{\"action_type\":\"InstanceStart\"}"));
	expect_json(recorded("name"), "\"firecracker\"");
	expect_json(recorded("version"), "\"Firecracker v0-standin\"");
	expect_json(recorded("arguments"),
		    "[\"--api-sock\",\"/vm/run/api\",\"--level\",\"Error\"]");
	program = folder_get("standin", &len);
	expect_ok(digest_of(program, len, hash, &err), &err);
	sha256 = recorded("sha256");
	assert_string_equal(json_string_value(sha256), hash);
	vmm_claim(&vm);
	assert_false(session.guarantees.of[GUARANTEE_KVM].held);
	assert_null(json_object_get(vm.record, "console"));
}

static void cloud_hypervisor_gets_the_machine(void **state)
{
	char address[] = "0000:01:00.0", *pci[] = { address, NULL };

	choose(CLOUD, NULL);
	vm.machine.pci = pci;
	close(boot());
	expect_bodies(WORDS("/api/v1/vm.create",
			    "{\"console\":{\"mode\":\"Off\"},"
			    "\"cpus\":{\"boot_vcpus\":2,\"max_vcpus\":2,\"nested\":false},"
			    "\"devices\":[{\"path\":\"/sys/bus/pci/devices/0000:01:00.0\"}],"
			    "\"disks\":["
			    "{\"image_type\":\"Raw\",\"path\":\"/vm/image\",\"readonly\":true},"
			    "{\"image_type\":\"Raw\",\"path\":\"/vm/work\",\"readonly\":false}],"
			    "\"memory\":{\"size\":6442450944},"
			    "\"payload\":{\"cmdline\":\"quiet console=ttyS0 panic=0\","
			    "\"initramfs\":\"/vm/initramfs\",\"kernel\":\"/vm/kernel\"},"
			    "\"serial\":{\"mode\":\"Tty\"},"
			    "\"vsock\":{\"cid\":3,\"socket\":\"/vm/run/guest\"}}",
			    "/api/v1/vm.boot", "null"));
}

static void a_wrong_request_is_refused(void **state)
{
	static const char *const cases[][4] = {
		{ FIRECRACKER, "/boot", "{}", "no such request" },
		{ FIRECRACKER, "/vsock", "{\"guest_cid\":3}", "'uds_path' is a required" },
		{ FIRECRACKER, "/vsock", "{\"guest_cid\":\"3\",\"uds_path\":\"\"}", "not of type" },
		{ CLOUD, "/api/v1/vm.create", "{\"payload\":{\"initrd\":\"\"}}", "'initrd' was" },
		{ CLOUD, "/api/v1/vm.boot", "{}", "takes no body" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const char *const *row = cases[i];
		int status = run_standin(WORDS("check", row[0], "PUT", row[1], row[2]), NULL);
		__autofree char *said = folder_get("said", NULL);

		assert_int_equal(status, 1);
		assert_non_null(strstr(said, row[3]));
	}
	if (getenv("PBOX_VMM_DESCRIPTIONS")) {
		assert_int_equal(run_standin(WORDS("compare", FIRECRACKER), NULL), 0);
		assert_int_equal(run_standin(WORDS("compare", CLOUD), NULL), 0);
	}

	choose(FIRECRACKER, NULL);
	vm.machine.cpus = 33;
	expect_error(vmm_start(&vm, &err), &err, EIO,
		     "Firecracker refused PUT /machine-config with status 400: 33 is greater");
	choose(CLOUD, NULL);
	vm.machine.kernel = "absent";
	expect_error(vmm_start(&vm, &err), &err, EIO,
		     "Cloud Hypervisor refused PUT /api/v1/vm.boot with status 400: no file");
}

static void each_failure_to_boot_has_its_message(void **state)
{
	static const struct {
		const char *faults[4];
		int code;
		const char *text;
	} cases[] = {
		{ { "console=" PANIC, "then=hang", "flood=1000000" }, EIO,
		  "the guest's kernel panicked: no luck" },
		{ { "console=pbox-guest: no disk\r\n" PANIC, "then=0" }, EIO,
		  "the guest's agent failed: no disk" },
		{ { "console=a file 'Kernel panic - not syncing: x'\n", "then=0" }, EIO,
		  "stopped before it had booted; its console last said: a file" },
		{ { "errors=first\nno memory\n\n", "then=3" }, EIO,
		  "Cloud Hypervisor failed with status 3; it last said: no memory" },
		{ { "reply=SSH-2.0\r\n\r\n" }, EPROTO,
		  "did not answer PUT /api/v1/vm.create in HTTP" },
		{ { "reply=HTTP/1.1 400 \r\ncontent-length: -1\r\n\r\n" }, ECONNRESET, "hung up" },
		{ { "reply=HTTP/1.1 500 \r\n\r\n" }, EIO, "status 500: it gave no reason" },
		{ { "ack=OK 111111111111111111111\n" }, EPROTO, "CONNECT with 'OK 11111111111'" },
		{ { "link=api" }, ENOTSOCK, "something other than a socket at run/api" },
		{ { "link=guest" }, ENOTSOCK, "something other than a socket at run/guest" },
	};
	__autofree char *endless = xasprintf("reply=HTTP/1.1 204 %9000d", 0);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		choose(CLOUD, cases[i].faults);
		vm.vmm->end_limit = MSEC;
		expect_error(vmm_start(&vm, &err), &err, cases[i].code, cases[i].text);
	}
	choose(CLOUD, WORDS(endless));
	expect_error(vmm_start(&vm, &err), &err, EMSGSIZE, "more than 8192 bytes");
	choose(CLOUD, WORDS("then=hang"));
	vm.vmm->boot_limit = NSEC_PER_SEC;
	expect_error(vmm_start(&vm, &err), &err, ETIMEDOUT, "the guest did not boot within 1 s");
	choose(CLOUD, NULL);
	config.emulate = false;
	expect_error(vmm_start(&vm, &err), &err, ENOTSUP, "booted the guest, but not on KVM");
	choose(CLOUD, WORDS("then=hang"));
	kill(getpid(), SIGTERM);
	expect_error(vmm_start(&vm, &err), &err, EINTR, "interrupted");
}

/* As the link would, it tells of the connection's end before the VMM's is known. */
static void lose_guest(const char *const *faults, uint64_t end_limit, const char *text)
{
	__autoclose int fd = -1;

	choose(CLOUD, faults);
	vm.vmm->end_limit = end_limit;
	fd = boot();
	assert_int_equal(write(fd, "", 1), 1);
	pb_fail(&err, ECONNRESET, "the guest is gone");
	vmm_hung_up(&vm, &err);
	while (!session.failed)
		loop_wait(&loop, FOREVER);
	assert_string_equal(session.failure.text, text);
}

static void a_lost_guest_is_explained_and_its_console_kept(void **state)
{
	__autofree char *path = NULL, *kept = NULL;
	const char *hash;
	size_t len;

	lose_guest(WORDS("late=1", "then=kill"), VM_BOOT_LIMIT,
		   "Cloud Hypervisor was killed by signal 9");
	lose_guest(WORDS("late=1", "then=hang"), 0, "the guest is gone");
	lose_guest(WORDS("late=1", "then=hang", "flood=300000", "console=" PANIC), VM_BOOT_LIMIT,
		   "the guest's kernel panicked: no luck");
	pb_fail(&err, EPROTO, "it broke a rule");
	vmm_explain(&vm, &err);
	assert_string_equal(err.text, "it broke a rule");

	expect_ok(evidence_create("evidence", &session.evidence, &err), &err);
	end_process();
	vmm_claim(&vm);
	assert_int_equal(json_unpack(vm.record, "{s{ss}}", "console", "blob", &hash), 0);
	path = path_join("evidence/blobs", hash);
	kept = folder_get(path, &len);
	assert_int_equal(len, VMM_TAIL_SIZE);
	assert_string_equal(kept + len - strlen(PANIC), PANIC);
}

/* The last look may be the first to find it, and the session has then not failed. */
static void another_way_out_takes_both_guarantees(void **state)
{
	struct guarantees *all = &session.guarantees;

	choose(CLOUD, NULL);
	guarantee_set(all, GUARANTEE_SENDS, true, "so far");
	guarantee_set(all, GUARANTEE_RECORDING_PROXY, true, "so far");
	vmm_claim(&vm);
	assert_true(all->of[GUARANTEE_SENDS].held && all->of[GUARANTEE_RECORDING_PROXY].held);
	pb_fail(&vm.vmm->leak, EADDRINUSE, "a listener");
	vmm_claim(&vm);
	assert_false(all->of[GUARANTEE_SENDS].held);
	assert_false(all->of[GUARANTEE_RECORDING_PROXY].held);
}

static void a_program_that_is_not_the_hashed_one_is_refused(void **state)
{
	FILE *program;

	choose(CLOUD, NULL);
	program = fopen("standin", "a");
	assert_non_null(program);
	fputc('\n', program);
	assert_int_equal(fclose(program), 0);
	expect_error(vmm_start(&vm, &err), &err, ESTALE, "changed after it was hashed");
}

static void put_program(const char *banner, size_t size)
{
	__autofree char *text = xasprintf("#!/bin/sh\necho >>asked\necho %s\nexit\n%*s", banner,
					  (int)size, "");

	folder_put_text("standin", text);
	assert_int_equal(chmod("standin", 0755), 0);
}

static void expect_refused(int code, const char *text)
{
	expect_error(vmm_choose(&vm, &err), &err, code, text);
	vmm_release(&vm);
}

static void what_a_vmm_cannot_do_is_refused(void **state)
{
	char unknown[] = "no-such-vmm", folder[] = "./vm";

	expect_refused(ENOENT, "cannot find ./standin");
	put_program("crosvm 1", 0);
	expect_refused(ENOEXEC, "says that it is 'crosvm 1'");
	put_program("; exit 1", 0);
	expect_refused(ENOEXEC, "--version' fails");

	put_program("Firecracker v1.9.0", 0);
	vm.machine.cpus = 33;
	expect_refused(EINVAL, "Firecracker has at most 32 CPUs");
	vm.machine.cpus = 32;
	config.nr_gpus = 1;
	expect_refused(EINVAL, "Firecracker has no VFIO");
	config.nr_gpus = 0;
	config.nr_devices = 1;
	expect_refused(EINVAL, "Firecracker has no VFIO");
	config.emulate = true;
	expect_refused(EINVAL, "Firecracker runs on KVM alone");
	put_program("cloud-hypervisor v41.0", 0);
	expect_refused(EINVAL, "Cloud Hypervisor runs on KVM alone");

	put_program("QEMU emulator version 9.0.0", 0);
	expect_ok(vmm_choose(&vm, &err), &err);
	expect_json(recorded("accelerator"), "\"emulation\"");
	vmm_release(&vm);
	config.vmm = unknown;
	expect_refused(ENOENT, "no program 'no-such-vmm'");
	config.vmm = folder;
	expect_refused(ENOEXEC, "is not a program");
}

/* Returns how often the program has been asked for its version. */
static size_t expect_version(const char *version)
{
	size_t len;

	expect_ok(vmm_choose(&vm, &err), &err);
	assert_string_equal(vm.vmm->binary.version, version);
	vmm_release(&vm);
	free(folder_get("asked", &len));
	return len;
}

static void a_hash_is_cached_until_the_file_changes(void **state)
{
	__autofree char *path = NULL, *entry = NULL;
	__autojson json_t *doc = json_load_file(sample, 0, NULL), *now = NULL;
	char name[SHA256_HEX_SIZE];
	struct stat st;
	size_t asked;

	put_program("Firecracker v1", 1 << 20);
	assert_int_equal(stat("standin", &st), 0);
	while (asked = expect_version("Firecracker v1"), !folder_entries("state/" STATE_VMMS))
		usleep(300000);
	assert_true(time(NULL) > st.st_ctime + 2);
	assert_int_equal(expect_version("Firecracker v1"), asked);

	/* An entry of the first format is believed, if it is of this very file. */
	path = realpath("standin", NULL);
	expect_ok(digest_of(path, strlen(path), name, &err), &err);
	entry = path_join("state/" STATE_VMMS, name);
	now = json_load_file(entry, 0, NULL);
	json_object_set(doc, "stamp", json_object_get(now, "stamp"));
	assert_int_equal(json_dump_file(doc, entry, 0), 0);
	assert_int_equal(expect_version("QEMU emulator version 7.2.22"), asked);

	put_program("Firecracker v2", 1 << 20);
	assert_int_equal(utimensat(AT_FDCWD, "standin",
				   (struct timespec[]){ st.st_atim, st.st_mtim }, 0), 0);
	assert_int_equal(expect_version("Firecracker v2"), asked + 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(firecracker_gets_the_machine),
		rig_test(cloud_hypervisor_gets_the_machine),
		rig_test(a_wrong_request_is_refused),
		rig_test(each_failure_to_boot_has_its_message),
		rig_test(a_lost_guest_is_explained_and_its_console_kept),
		rig_test(another_way_out_takes_both_guarantees),
		rig_test(a_program_that_is_not_the_hashed_one_is_refused),
		rig_test(what_a_vmm_cannot_do_is_refused),
		rig_test(a_hash_is_cached_until_the_file_changes),
	};

	standin = path_absolute("selftests/standins/vmm.py");
	chosen = xstrdup("./standin");
	sample = path_absolute("tools/tests/samples/vmm-cache-1.json");
	return cmocka_run_group_tests(tests, NULL, NULL);
}
