// SPDX-License-Identifier: GPL-2.0
/* The table of settings, and how each is read and written. */
#include <string.h>
#include <sys/stat.h>

#include "evidence/digest.h"
#include "evidence/evidence.h"
#include "names.h"
#include "session/alloc.h"
#include "session/caps.h"
#include "session/disk.h"
#include "session/fs.h"
#include "session/settings.h"
#include "text.h"
#include "units.h"

#define SHM_MIN		4096
#define TIMEOUT_MAX	(3650ULL * 86400 * NSEC_PER_SEC)

static int set_name(struct config *config, const char *text, struct pb_error *err)
{
	return pb_check_name(text, err) ?: replace(&config->name, xstrdup(text));
}

static json_t *get_name(const struct config *config)
{
	return text_or_null(config->name);
}

static int set_label(struct config *config, const char *text, struct pb_error *err)
{
	if (*text == '=' || !strchr(text, '='))
		return pb_fail_usage(err, "'%s' is not KEY=VALUE", text);
	if (strlen(text) > CONFIG_LABEL_SIZE_MAX || !pb_utf8_valid(text, strlen(text)))
		return pb_fail_usage(err, "give up to %d bytes of UTF-8", CONFIG_LABEL_SIZE_MAX);
	env_put(&config->labels, &config->nr_labels, text);
	if (config->nr_labels > CONFIG_LABELS_MAX)
		return pb_fail_usage(err, "more than %d labels", CONFIG_LABELS_MAX);
	return 0;
}

static json_t *get_label(const struct config *config)
{
	return list_of(config->labels);
}

static int set_tier(struct config *config, const char *text, struct pb_error *err)
{
	if (*text < '0' || *text > '3' || text[1])
		return pb_fail_usage(err, "'%s' is not a tier; give 0, 1, 2 or 3", text);
	config->tier = *text - '0';
	config->tier_given = true;
	return 0;
}

static json_t *get_tier(const struct config *config)
{
	return json_integer(config->tier);
}

static int set_image(struct config *config, const char *text, struct pb_error *err)
{
	return replace(&config->image, xstrdup(text));
}

static json_t *get_image(const struct config *config)
{
	return text_or_null(config->image);
}

static int check_share(const struct share *share, const char *given, struct pb_error *err)
{
	static const char *const reserved[] = { "/proc", "/sys", "/dev" };
	struct stat st;

	if (!share->host || stat(share->host, &st))
		return pb_fail(err, errno, "cannot share %s: %m; name a folder of the host", given);
	if (!S_ISDIR(st.st_mode))
		return pb_fail(err, ENOTDIR, "%s is not a folder; share the one it is in", given);
	if (!share->path || !strcmp(share->path, "/"))
		return pb_fail_usage(err, "PATH must lie below / and have no '..'");
	for (size_t i = 0; i < ARRAY_SIZE(reserved); i++) {
		if (path_below(share->path, reserved[i]))
			return pb_fail_usage(err, "%s is the sandbox's own; choose another PATH",
					     reserved[i]);
	}
	return 0;
}

static int set_share(struct config *config, const char *text, struct pb_error *err)
{
	__autofree char *copy = xstrdup(text), *host = NULL;
	char *colon = strrchr(copy, ':');
	struct share share = {};
	unsigned int i;
	int ret;

	if (colon && !strcmp(colon, ":rw")) {
		share.writable = true;
		*colon = '\0';
		colon = strrchr(copy, ':');
	}
	if (!colon || colon == copy || colon[1] != '/')
		return pb_fail_usage(err, "'%s' is not HOST:PATH[:rw] with an absolute PATH", text);
	*colon = '\0';
	host = host_path(config, copy);
	share.path = path_clean(colon + 1);
	share.host = realpath(host, NULL);
	ret = check_share(&share, host, err);

	for (i = 0; !ret && i < config->nr_shares; i++) {
		if (!strcmp(config->shares[i].path, share.path ?: ""))
			break;
	}
	if (!ret && i == CONFIG_SHARES_MAX)
		ret = pb_fail_usage(err, "more than %d shares", CONFIG_SHARES_MAX);
	if (ret) {
		free(share.host);
		free(share.path);
		return ret;
	}
	if (i == config->nr_shares)
		config->shares = xgrow(config->shares, config->nr_shares++, sizeof(share));
	free(config->shares[i].host);
	free(config->shares[i].path);
	config->shares[i] = share;
	return 0;
}

static json_t *get_share(const struct config *config)
{
	json_t *list = json_array();

	for (unsigned int i = 0; i < config->nr_shares; i++) {
		const struct share *share = &config->shares[i];
		__autofree char *text = xasprintf("%s:%s%s", share->host, share->path,
						  share->writable ? ":rw" : "");

		xjson_append(list, text_or_null(text));
	}
	return list;
}

static int set_resolution(struct config *config, const char *text, struct pb_error *err)
{
	config->resolution_given = true;
	return set_duration(&config->clock_resolution, text, PBOX_RESOLUTION_MIN_NS,
			    PBOX_RESOLUTION_MAX_NS, err);
}

static json_t *get_resolution(const struct config *config)
{
	return get_duration(config->clock_resolution);
}

static int set_clock_start(struct config *config, const char *text, struct pb_error *err)
{
	int ret;

	config->start_given = true;
	config->clock_kind = strcmp(text, "host") ? CLOCK_START_FIXED : CLOCK_START_HOST;
	if (config->clock_kind == CLOCK_START_HOST)
		return 0;
	ret = pb_parse_time(text, &config->clock_start, err);
	if (!ret && config->clock_start > PBOX_CLOCK_START_MAX_NS)
		return pb_fail_usage(err, "'%s' is too late; give a time before 2200", text);
	return ret;
}

static json_t *get_clock_start(const struct config *config)
{
	return config->clock_kind == CLOCK_START_FIXED ? evidence_time(config->clock_start) :
							 json_string("host");
}

static int set_seed(struct config *config, const char *text, struct pb_error *err)
{
	config->seed_given = true;
	config->has_seed = hex_decode(config->seed, sizeof(config->seed), text);
	if (!config->has_seed)
		return pb_fail_usage(err, "give %d lower-case hex digits", 2 * PBOX_SEED_SIZE);
	return 0;
}

static json_t *get_seed(const struct config *config)
{
	char hex[2 * PBOX_SEED_SIZE + 1];

	if (!config->has_seed)
		return json_null();
	return json_string(hex_encode(hex, config->seed, sizeof(config->seed)));
}

static int set_memory(struct config *config, const char *text, struct pb_error *err)
{
	return parse_memory(text, &config->memory, err);
}

static json_t *get_memory(const struct config *config)
{
	return json_integer((json_int_t)config->memory);
}

static int set_pids(struct config *config, const char *text, struct pb_error *err)
{
	return parse_pids(text, &config->pids, err);
}

static json_t *get_pids(const struct config *config)
{
	return json_integer((json_int_t)config->pids);
}

static int set_cpus(struct config *config, const char *text, struct pb_error *err)
{
	return parse_cpus(text, &config->cpu_quota, err);
}

static json_t *get_cpus(const struct config *config)
{
	return cpus_or_null(config->cpu_quota);
}

static int set_disk(struct config *config, const char *text, struct pb_error *err)
{
	int ret;

	config->disk = 0;
	if (!strcmp(text, "none"))
		return 0;
	ret = pb_parse_size(text, &config->disk, err);
	if (!ret && (config->disk < DISK_SIZE_MIN || config->disk > DISK_SIZE_MAX))
		return pb_fail_usage(err, "'%s' is out of range; give 8M to 8T, or none", text);
	return ret;
}

static json_t *get_disk(const struct config *config)
{
	return config->disk ? json_integer((json_int_t)config->disk) : json_null();
}

static int set_shm_size(struct config *config, const char *text, struct pb_error *err)
{
	int ret = pb_parse_size(text, &config->shm_size, err);

	if (!ret && (config->shm_size < SHM_MIN || config->shm_size > MEMORY_MAX))
		return pb_fail_usage(err, "'%s' is out of range; give 4K to 1024T", text);
	return ret;
}

static json_t *get_shm_size(const struct config *config)
{
	return json_integer((json_int_t)config->shm_size);
}

static int set_cap_add(struct config *config, const char *text, struct pb_error *err)
{
	return caps_add(&config->caps, text, err);
}

static json_t *get_cap_add(const struct config *config)
{
	return caps_to_json(config->caps);
}

static int set_runtime(struct config *config, const char *text, struct pb_error *err)
{
	return replace(&config->runtime,
		       strchr(text, '/') ? host_path(config, text) : xstrdup(text));
}

static json_t *get_runtime(const struct config *config)
{
	return text_or_null(config->runtime);
}

static int set_user(struct config *config, const char *text, struct pb_error *err)
{
	return replace(&config->exec.user, xstrdup(text));
}

static json_t *get_user(const struct config *config)
{
	return text_or_null(config->exec.user);
}

static int set_cwd(struct config *config, const char *text, struct pb_error *err)
{
	return replace(&config->exec.cwd, xstrdup(text));
}

static json_t *get_cwd(const struct config *config)
{
	return text_or_null(config->exec.cwd);
}

static int set_env(struct config *config, const char *text, struct pb_error *err)
{
	if (*text == '=' || !strchr(text, '='))
		return pb_fail_usage(err, "'%s' is not NAME=VALUE", text);
	env_put(&config->exec.env, &config->exec.nr_env, text);
	if (config->exec.nr_env > CONFIG_ENV_MAX)
		return pb_fail_usage(err, "more than %d variables", CONFIG_ENV_MAX);
	return 0;
}

static json_t *get_env(const struct config *config)
{
	return list_of(config->exec.env);
}

static int set_timeout(struct config *config, const char *text, struct pb_error *err)
{
	config->exec.has_timeout = true;
	return set_duration(&config->exec.timeout, text, 0, TIMEOUT_MAX, err);
}

static json_t *get_timeout(const struct config *config)
{
	return get_duration(config->exec.timeout);
}

const struct setting settings[] = {
	{ "name", "NAME", "the session's name (default: generated)", 0, set_name, get_name },
	{ "label", "KEY=VALUE", "a note for 'pbox ls' and the evidence",
	  SETTING_LIST | SETTING_PAIRS, set_label, get_label },
	{ "tier", "0|1|2|3", "0 only records, 3 is a microVM (default: 1; with --image, 2)", 0,
	  set_tier, get_tier },
	{ "image", "NAME|DIGEST", "the root's files (default: the host's system folders)",
	  SETTING_ISOLATION, set_image, get_image },
	{ "share", "HOST:PATH[:rw]", "show a host folder; only rw lets writes reach it",
	  SETTING_LIST | SETTING_ISOLATION, set_share, get_share },
	{ "net", "off|hold|record", "none; sends held (default at Tier 1); requests held",
	  SETTING_ISOLATION, set_net, get_net },
	{ "allow", "DEST", "let sends to ADDR[/BITS], HOST or *.SUFFIX [:PORT] go",
	  SETTING_LIST | SETTING_ISOLATION, set_allow, get_allow },
	{ "deny", "DEST", "fail them unasked",
	  SETTING_LIST | SETTING_ISOLATION, set_deny, get_deny },
	{ "hold-timeout", "T", "reject a hold unanswered for T (default: 5m)",
	  SETTING_ISOLATION, set_hold_timeout, get_hold_timeout },
	{ "pause-on-hold", NULL, "stop the sandbox and its clock while a hold waits",
	  SETTING_ISOLATION, set_pause_on_hold, get_pause_on_hold },
	{ "secret", "NAME=FILE@HOST", "$NAME stands for FILE's text, which only HOST gets",
	  SETTING_LIST | SETTING_PAIRS | SETTING_ISOLATION | SETTING_PROXY, set_secret, get_secret },
	{ "upstream-ca", "FILE", "more roots for the proxy to trust, in PEM",
	  SETTING_LIST | SETTING_ISOLATION | SETTING_PROXY, set_upstream_ca, get_upstream_ca },
	{ "suspicious", "HOST|*.SUFFIX", "one more name whose lookup is probing",
	  SETTING_LIST | SETTING_ISOLATION | SETTING_PROXY, set_suspicious, get_suspicious },
	{ "network", "NAME", "join a private network, and share its clock",
	  SETTING_ISOLATION, set_network, get_network },
	{ "alias", "HOST", "one more name by which its members know this one",
	  SETTING_LIST | SETTING_ISOLATION, set_alias, get_alias },
	{ "clock-resolution", "T", "the clock's mean step, 100us to 1s (default: 1ms)",
	  SETTING_ISOLATION, set_resolution, get_resolution },
	{ "clock-start", "TIME|host", "RFC 3339 (default: 10:00 UTC; with --net hold, host)",
	  SETTING_ISOLATION, set_clock_start, get_clock_start },
	{ "seed", "HEX", "of its random bytes (default: new; at Tier 1, none)",
	  SETTING_ISOLATION, set_seed, get_seed },
	{ "memory", "SIZE", "the most memory, with no swap (default: 4G)",
	  SETTING_ISOLATION, set_memory, get_memory },
	{ "pids", "N", "the most processes and threads (default: 4096)",
	  SETTING_ISOLATION, set_pids, get_pids },
	{ "cpus", "N", "the most CPU time, in CPUs (default: no limit)",
	  SETTING_ISOLATION, set_cpus, get_cpus },
	{ "disk", "SIZE|none", "reserve so much for changes, and no more (default: none)",
	  SETTING_ISOLATION, set_disk, get_disk },
	{ "shm-size", "SIZE", "the size of /dev/shm (default: 64M)",
	  SETTING_ISOLATION, set_shm_size, get_shm_size },
	{ "cap-add", "CAP", "give root inside one more capability",
	  SETTING_LIST | SETTING_ISOLATION, set_cap_add, get_cap_add },
	{ "runtime", "PATH", "the OCI runtime: runc, runsc or another (default: crun)",
	  SETTING_ISOLATION, set_runtime, get_runtime },
	{ "vmm", "NAME|PATH", "Tier 3's: qemu (default), firecracker or cloud-hypervisor",
	  SETTING_ISOLATION | SETTING_VM, set_vmm, get_vmm },
	{ "emulate", NULL, "run its guest without KVM, which does not qualify",
	  SETTING_ISOLATION | SETTING_VM, set_emulate, get_emulate },
	{ "kernel", "RELEASE", "its guest's installed kernel (default: the one that runs)",
	  SETTING_ISOLATION | SETTING_VM, set_kernel, get_kernel },
	{ "cores", "LIST", "the host's CPUs for its guest (default: enough for --cpus)",
	  SETTING_ISOLATION | SETTING_VM, set_cores, get_cores },
	{ "device", "ADDRESS", "pass a PCI device through to its guest",
	  SETTING_LIST | SETTING_ISOLATION | SETTING_VM, set_device, get_device },
	{ "gpu", "UUID|INDEX", "hand a card in, and meter no other", SETTING_LIST, set_gpu, get_gpu },
	{ "pue", "X", "the facility's overhead, by which energy is multiplied", 0, set_pue, get_pue },
	{ "idle", "T", "measure idle power for T first, then the host's sensors too", 0,
	  set_idle, get_idle },
	{ "harness", "DIR", "the Harness's configuration: audited, hashed, read-only", 0,
	  set_harness, get_harness },
	{ "policy", "FILE", "what that is audited by (default: as 'pbox audit')", 0,
	  set_policy, get_policy },
	{ "harness-id", "ID", "the Harness's name and version", 0, set_harness_id, get_harness_id },
	{ "sut", "ID", "the system under test", 0, set_sut, get_sut },
	{ "sut-version", "VERSION", "its version", 0, set_sut_version, get_sut_version },
	{ "weights", "PATH", "its weights, a file or folder to hash", 0, set_weights, get_weights },
	{ "sut-config", "PATH", "its configuration, likewise", 0, set_sut_config, get_sut_config },
	{ "precision", "NAME", "FP32, FP16, BF16, FP8, INT8, INT4 or mixed", 0,
	  set_precision, get_precision },
	{ "stack", "KEY=VALUE", "its framework, version, scheduler or safety-filter",
	  SETTING_LIST | SETTING_PAIRS, set_stack, get_stack },
	{ "claim", "FILE", "the ARL claim that the evidence attests", 0, set_claim, get_claim },
	{ "valid-for", "T", "how long it does (default: 180d)", 0, set_valid_for, get_valid_for },
	{ "level", "N", "take the defaults of ARL N, or refuse to start", 0, set_level, get_level },
	{ "key", "FILE|URI", "a PEM file, pkcs11: or tpm: (default: made on first use)", 0,
	  set_key, get_key },
	{ "evidence", "DIR", "a new or empty folder (default: in the state folder)", 0,
	  set_evidence, get_evidence },
	{ "user", "USER[:GROUP]", "who runs the command, by name or number", SETTING_EXEC,
	  set_user, get_user },
	{ "cwd", "DIR", "where it starts (default: /; at Tier 0, here)", SETTING_EXEC,
	  set_cwd, get_cwd },
	{ "env", "NAME=VALUE", "set a variable; the host's are not passed on",
	  SETTING_LIST | SETTING_PAIRS | SETTING_EXEC, set_env, get_env },
	{ "timeout", "T", "kill it after T, and exit 124 (default: never)", SETTING_EXEC,
	  set_timeout, get_timeout },
	{ "tool-memory", "SIZE", "the most memory of a tool's call (default: 1G)",
	  SETTING_EXEC | SETTING_ISOLATION, set_tool_memory, get_tool_memory },
	{ "tool-pids", "N", "its most processes and threads (default: 512)",
	  SETTING_EXEC | SETTING_ISOLATION, set_tool_pids, get_tool_pids },
	{ "tool-cpus", "N", "its most CPU time, in CPUs (default: the session's)",
	  SETTING_EXEC | SETTING_ISOLATION, set_tool_cpus, get_tool_cpus },
	{ "tool-net", NULL, "grant it the session's network (default: it has none)",
	  SETTING_EXEC | SETTING_ISOLATION, set_tool_net, get_tool_net },
	{ "tool-dir", "PATH", "grant a .wasm tool this folder", SETTING_LIST | SETTING_EXEC,
	  set_tool_dir, get_tool_dir },
	{}
};
