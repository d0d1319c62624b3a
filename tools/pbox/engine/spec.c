// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/param.h>

#include "engine/spec.h"
#include "session/alloc.h"
#include "session/caps.h"
#include "session/cgroup.h"
#include "session/config.h"
#include "session/oci.h"

/* Docker and containerd give these to all.  The module refuses what they are for. */
#define CAPS_DROPPED	(CAP_BIT(NET_RAW) | CAP_BIT(MKNOD))
#define UNIT_PROPERTY	"org.systemd.property."

static json_t *in_linux(const json_t *spec, const char *name)
{
	return json_object_get(json_object_get(spec, "linux"), name);
}

static const char *text_of(const json_t *object, const char *name)
{
	return json_string_value(json_object_get(object, name));
}

/* Makes it if it is missing. */
static json_t *section(json_t *parent, const char *name)
{
	if (!json_is_object(json_object_get(parent, name)))
		xjson_set(parent, name, json_object());
	return json_object_get(parent, name);
}

json_t *spec_namespace(const json_t *spec, const char *type)
{
	const json_t *list = in_linux(spec, "namespaces");

	for (size_t i = 0; i < json_array_size(list); i++) {
		if (!strcmp(text_of(json_array_get(list, i), "type") ?: "", type))
			return json_array_get(list, i);
	}
	return NULL;
}

const char *spec_annotation(const json_t *spec, const char *name)
{
	return text_of(json_object_get(spec, "annotations"), name);
}

/* A name that is not known here may be any power, so it stands for all. */
static uint64_t cap_of(const json_t *name)
{
	struct pb_error ignored;
	uint64_t caps = 0;

	if (caps_add(&caps, json_string_value(name) ?: "", &ignored))
		caps_add(&caps, "ALL", &ignored);
	return caps;
}

static bool are_texts(const json_t *list)
{
	for (size_t i = 0; i < json_array_size(list); i++) {
		if (!json_is_string(json_array_get(list, i)))
			return false;
	}
	return true;
}

int spec_harden_process(json_t *process, struct pb_error *err)
{
	json_t *sets = json_object_get(process, "capabilities");
	const json_t *args = json_object_get(process, "args");

	if (!json_array_size(args) || !are_texts(args) ||
	    !are_texts(json_object_get(process, "env")))
		return pb_fail(err, EBADMSG, "the process needs 'args', and lists of strings");
	for (void *at = json_object_iter(sets); at; at = json_object_iter_next(sets, at)) {
		json_t *set = json_object_iter_value(at);

		for (size_t i = json_array_size(set); i--;) {
			if (!(cap_of(json_array_get(set, i)) & ~CAPS_DROPPED))
				json_array_remove(set, i);
		}
	}
	return 0;
}

void spec_put_env(json_t *process, const json_t *pairs)
{
	for (size_t i = 0; i < json_array_size(pairs); i++) {
		const char *pair = json_string_value(json_array_get(pairs, i)) ?: "";
		size_t len = strcspn(pair, "=") + 1;
		json_t *env;

		if (!json_is_array(json_object_get(process, "env")))
			xjson_set(process, "env", json_array());
		env = json_object_get(process, "env");
		for (size_t j = json_array_size(env); j--;) {
			if (!strncmp(json_string_value(json_array_get(env, j)), pair, len))
				json_array_remove(env, j);
		}
		xjson_append(env, json_string(pair));
	}
}

char *spec_excess(const json_t *spec, const json_t *process)
{
	const json_t *device = json_array_get(in_linux(spec, "devices"), 0);
	json_t *sets = json_object_get(process, "capabilities");
	uint64_t caps = 0;

	for (void *at = json_object_iter(sets); at; at = json_object_iter_next(sets, at)) {
		const json_t *set = json_object_iter_value(at);

		for (size_t i = 0; i < json_array_size(set); i++)
			caps |= cap_of(json_array_get(set, i));
	}
	/* A user namespace confines the others, but may own the network's. */
	if (spec_namespace(spec, "user"))
		caps &= CAP_BIT(NET_ADMIN);
	if (caps_uncontained(caps))
		return xstrdup(caps_uncontained(caps));
	if (device)
		return xasprintf("device %.128s", text_of(device, "path") ?: "");
	return NULL;
}

/* To a runtime, a limit below 1 is none; and in an update, 0 is no change. */
static void lower(json_t *object, const char *name, uint64_t ceiling, bool update)
{
	const json_t *value = json_object_get(object, name);
	json_int_t given = json_integer_value(value);

	if (update && !given && !json_is_string(value))
		return;
	if (given <= 0 || (uint64_t)given > ceiling)
		xjson_set(object, name, json_integer((json_int_t)ceiling));
}

static void limit_memory(json_t *memory, uint64_t ceiling, bool update)
{
	json_int_t limit;

	lower(memory, "limit", ceiling, update);
	limit = json_integer_value(json_object_get(memory, "limit"));
	/* "swap" counts the memory too. */
	if (limit)
		xjson_set(memory, "swap", json_integer(limit));
	else
		json_object_del(memory, "swap");
}

static void limit_cpu(json_t *cpu, uint64_t ceiling, bool update)
{
	json_int_t period = json_integer_value(json_object_get(cpu, "period"));

	if (update && !period && !json_integer_value(json_object_get(cpu, "quota")))
		return;
	period = period > 0 ? MIN(period, 10 * CONFIG_CPU_PERIOD_US) : CONFIG_CPU_PERIOD_US;
	xjson_set(cpu, "period", json_integer(period));
	lower(cpu, "quota", MAX(ceiling * period / CONFIG_CPU_PERIOD_US, 1), false);
}

int spec_limit(json_t *resources, const struct ceilings *ceilings, bool update,
	       struct pb_error *err)
{
	const json_t *unified = json_object_get(resources, "unified");
	const char *swap = text_of(unified, "memory.swap.max") ?: "0";

	if ((ceilings->memory && (json_object_get(unified, "memory.max") || strcmp(swap, "0") != 0)) ||
	    (ceilings->pids && json_object_get(unified, "pids.max")) ||
	    (ceilings->cpu_quota && json_object_get(unified, "cpu.max")))
		return pb_fail(err, EPERM, "a cgroup's file would override pbox's ceiling; %s",
			       "give the limit by the engine's own option for it");
	if (ceilings->memory)
		limit_memory(section(resources, "memory"), ceilings->memory, update);
	/* Here some runtimes take 0 for no limit, even in an update. */
	if (ceilings->pids && (!update || json_is_object(json_object_get(resources, "pids"))))
		lower(section(resources, "pids"), "limit", ceilings->pids, false);
	if (ceilings->cpu_quota)
		limit_cpu(section(resources, "cpu"), ceilings->cpu_quota, update);
	return 0;
}

/* runc 1.1 tells systemd of a swap limit of 0 only in this form, and a reload would lift it. */
void spec_keep_from_swap(json_t *spec)
{
	/* A kernel that cannot swap has no such file. */
	if (!access(CGROUP_ROOT "/init.scope/memory.swap.max", F_OK))
		xjson_set(section(in_linux(spec, "resources"), "unified"), "memory.swap.max",
			  json_string("0"));
}

/* Engines set these of the container's unit, and none is a limit. */
static bool is_usual_property(const char *name)
{
	static const char *const usual[] = {
		UNIT_PROPERTY "After", UNIT_PROPERTY "CollectMode",
		UNIT_PROPERTY "DefaultDependencies", UNIT_PROPERTY "TimeoutStopUSec",
	};

	for (size_t i = 0; i < ARRAY_SIZE(usual); i++) {
		if (!strcmp(name, usual[i]))
			return true;
	}
	return false;
}

/* With these, a runtime runs a VM, takes another filter, lifts a limit or writes to the host. */
static int check_annotations(const json_t *spec, struct pb_error *err)
{
	static const char *const prefixes[] = { "run.oci.", "module.wasm.image/", UNIT_PROPERTY };
	json_t *all = json_object_get(spec, "annotations");

	for (void *at = json_object_iter(all); at; at = json_object_iter_next(all, at)) {
		const char *name = json_object_iter_key(at);

		for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
			if (!strncmp(name, prefixes[i], strlen(prefixes[i])) && !is_usual_property(name))
				return pb_fail(err, EPERM, "the annotation %.128s %s", name,
					       "steers the wrapped runtime; drop it");
		}
	}
	return 0;
}

static int check_shape(const json_t *spec, struct pb_error *err)
{
	if (!spec_namespace(spec, "mount"))
		return pb_fail(err, EPERM, "the container has the host's mounts; %s",
			       "give it a mount namespace");
	if (!spec_namespace(spec, "network"))
		return pb_fail(err, EPERM, "the container has the host's network, %s",
			       "where no send can be held; drop --network=host or hostNetwork");
	if (*(text_of(in_linux(spec, "seccomp"), "listenerPath") ?: ""))
		return pb_fail(err, EPERM, "a seccomp listener would act for the container, %s",
			       "from outside; give a profile without one");
	return check_annotations(spec, err);
}

static void add_masks(json_t *platform)
{
	json_t *masks = oci_masked_paths(), *given = json_object_get(platform, "maskedPaths");

	for (size_t i = 0; i < json_array_size(given); i++) {
		json_t *path = json_array_get(given, i);
		size_t at = 0;

		while (at < json_array_size(masks) && !json_equal(path, json_array_get(masks, at)))
			at++;
		if (at == json_array_size(masks))
			xjson_append(masks, json_incref(path));
	}
	xjson_set(platform, "maskedPaths", masks);
}

int spec_harden(json_t *spec, const struct ceilings *ceilings, struct pb_error *err)
{
	json_t *platform = json_object_get(spec, "linux"), *seccomp = in_linux(spec, "seccomp");
	json_t *process = json_object_get(spec, "process");
	int ret = check_shape(spec, err) ?: spec_harden_process(process, err);

	if (ret)
		return ret;
	/* Without the section, some runtimes leave the process all of their own. */
	section(process, "capabilities");
	if (json_object_get(seccomp, "defaultAction"))
		seccomp_add_traps(seccomp);
	else
		xjson_set(platform, "seccomp", seccomp_profile(0));
	add_masks(platform);
	return spec_limit(section(platform, "resources"), ceilings, false, err);
}
