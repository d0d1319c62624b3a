// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <string.h>
#include <sys/utsname.h>

#include "cmd/cmd.h"
#include "evidence/evidence.h"
#include "session/alloc.h"
#include "session/cgroup.h"
#include "session/fs.h"
#include "session/host.h"
#include "session/state.h"
#include "text.h"

#define SECURE_BOOT	"/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"

/* Each fills the error's text: on success too, with what it found. */
typedef int (*check_fn)(const char *name, struct pb_error *err);

static int found(struct pb_error *err, const char *text)
{
	snprintf(err->text, sizeof(err->text), "%s", text);
	return 0;
}

static int check_root(const char *name, struct pb_error *err)
{
	return host_check_root(err) ?: found(err, "running as root");
}

static bool secure_boot(void)
{
	__autoclose int fd = open(SECURE_BOOT, O_RDONLY | O_CLOEXEC);
	char variable[5];

	/* Four bytes of attributes come before the value. */
	return fd >= 0 && read(fd, variable, sizeof(variable)) == sizeof(variable) && variable[4];
}

static bool module_installed(const char *release, const char *file)
{
	__autofree char *path = xasprintf("/lib/modules/%s/modules.dep", release);
	__autofree char *list = read_file(AT_FDCWD, path, 16 << 20);

	return list && strstr(list, file);
}

static int explain_no_module(struct pb_error *err)
{
	__autofree char *headers = NULL;
	struct utsname host;

	uname(&host);
	headers = xasprintf("/lib/modules/%s/build/Makefile", host.release);
	if (module_installed(host.release, "/pbox.ko") && secure_boot())
		return pb_fail(err, EKEYREJECTED, "not loaded, and Secure Boot is on; %s",
			       "run 'mokutil --import /var/lib/dkms/mok.pub', and reboot");
	if (module_installed(host.release, "/pbox.ko"))
		return pb_fail(err, ENOENT, "not loaded; run 'modprobe pbox'");
	if (access(headers, F_OK))
		return pb_fail(err, ENOENT, "%s; run 'apt install linux-headers-%s', then %s",
			       "not installed, nor are the kernel's headers", host.release,
			       "'make install'");
	return pb_fail(err, ENOENT, "not installed for Linux %s; run 'make install'", host.release);
}

static int check_module(const char *name, struct pb_error *err)
{
	struct pb_client *client = NULL;
	int ret;

	if (access("/sys/module/pbox", F_OK))
		return explain_no_module(err);
	ret = pb_client_open(&client, err);
	pb_client_close(client);
	return ret ?: found(err, "loaded, with the ABI that this pbox speaks");
}

static int check_cgroup(const char *name, struct pb_error *err)
{
	return cgroup_check(err) ?: found(err, "v2, with the cpu, memory and pids controllers");
}

static int check_program(const char *name, struct pb_error *err)
{
	__autofree char *path = NULL;

	return host_find_program(name, &path, err) ?: found(err, path);
}

static int check_state(const char *name, struct pb_error *err)
{
	__autofree char *path = NULL;

	return host_check_state(err) ?: state_path(NULL, &path, err) ?: found(err, path);
}

static bool tun_can_be_loaded(void)
{
	__autofree char *modprobe = find_program(MODPROBE_PROGRAM);
	struct utsname host;

	uname(&host);
	return modprobe && access("/sys/module/tun", F_OK) &&
	       module_installed(host.release, "/tun.ko");
}

static int check_tun(const char *name, struct pb_error *err)
{
	__autoclose int fd = open(TUN_DEVICE, O_RDWR | O_CLOEXEC);
	int code = errno;

	if (fd >= 0)
		return found(err, TUN_DEVICE);
	if (code == ENOENT && tun_can_be_loaded())
		return found(err, "not loaded; 'pbox run' will load it");
	return pb_fail(err, code, "cannot open %s: %s; run 'modprobe tun'", TUN_DEVICE,
		       strerror(code));
}

static const struct {
	const char *name, *needed_for;
	check_fn check;
} checks[] = {
	{ "root", "Tier 1", check_root },
	{ "module", "Tier 1", check_module },
	{ "cgroup", "Tier 1", check_cgroup },
	{ "state", "Tier 1", check_state },
	{ RUNTIME_PROGRAM, "Tier 1", check_program },
	{ INIT_PROGRAM, "Tier 1", check_program },
	{ SLIRP_PROGRAM, "--net hold", check_program },
	{ "tun", "--net hold", check_tun },
};

static int doctor_main(const struct cmd_args *args, struct pb_error *err)
{
	bool all = true;

	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		struct pb_error result = {};
		bool ok = !checks[i].check(checks[i].name, &result);
		json_t *object;

		all &= ok;
		if (!args->json) {
			printf("%-4s  %-11s  ", ok ? "ok" : "FAIL", checks[i].name);
			pb_put_escaped(stdout, result.text, strlen(result.text));
			putchar('\n');
			continue;
		}
		object = json_pack("{ss,sb,ss}", "check", checks[i].name, "ok", ok,
				   "needed_for", checks[i].needed_for);
		if (cmd_put_json(evidence_with_string(object, "detail", result.text), err))
			return -err->code;
	}
	if (!args->json)
		puts(all ? "This host can run Tiers 0 and 1." :
			   "Tier 0 needs none of these.  For Tier 1, mend what failed.");
	return all ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command cmd_doctor = {
	.name = "doctor",
	.synopsis = "[OPTION]...",
	.summary = "Say what this host can do, and how to mend what it cannot",
	.details = "It changes nothing, and exits 1 unless Tier 1 has all that it needs.\n",
	.example = "pbox doctor",
	.run = doctor_main,
};
