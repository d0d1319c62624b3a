// SPDX-License-Identifier: GPL-2.0
/* The kit as a part of Tier 3. */
#include <string.h>
#include <sys/mman.h>
#include <x86intrin.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "vm/kit.h"
#include "vm/parts.h"

/*
 * A panic or an oops ends the machine at once.  The rest saves time: the timer's check fails on a
 * busy host, and modules, namespaces and cgroups each wait for grace periods.
 */
#define OPTIONS	"quiet panic=-1 oops=panic reboot=t tsc=reliable no_timer_check " \
		"cryptomgr.notests rcupdate.rcu_expedited=1"

#define MODALIAS_MAX	4096
#define TSC_SPAN_US	20000
#define TSC_TRIES	16

struct vm_kit {
	struct kit_sources sources;
	char *options;
};

static int write_afresh(const struct kit_item *item, int dir, json_t **facts, struct pb_error *err)
{
	__autoclose int out = dir < 0 ? memfd_create(item->name, MFD_CLOEXEC) :
			      openat(dir, item->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
	int ret;

	if (out < 0)
		return pb_fail_errno(err, "cannot make %s", item->name);
	*facts = must(json_object());
	ret = item->write(item->arg, out, *facts, err);
	if (ret && dir >= 0)
		unlinkat(dir, item->name, 0);
	return ret;
}

int kit_build(const struct kit_sources *sources, bool cached, int dir, json_t *record,
	      struct pb_error *err)
{
	typeof(kit_cache_get) *get = cached ? kit_cache_get : write_afresh;
	__cleanup(kit_plan_free) struct kit_plan image = { .release = sources->release };
	__cleanup(kit_plan_free) struct kit_plan plan = {};
	const struct kit_item items[] = {
		{ KIT_KERNEL, &image, kit_write_kernel, sources->image },
		{ KIT_INITRAMFS, &plan, kit_write_initramfs, &plan },
	};
	__autojson json_t *kernel = NULL, *initramfs = NULL;
	json_t *module, *devices;

	if (kit_plan_add(&image, xstrdup(KIT_KERNEL), sources->image, KIT_AS_IS, err) ||
	    kit_plan(&plan, sources, err) || get(&items[0], dir, &kernel, err) ||
	    get(&items[1], dir, &initramfs, err))
		return -err->code;
	module = json_object_get(json_object_get(initramfs, "files"), KIT_OWN_MODULE_PATH);
	devices = json_array();
	xjson_set(initramfs, "devices", devices);
	for (size_t i = 0; i < sources->nr_aliases; i++)
		xjson_append(devices, json_string(sources->aliases[i]));
	xjson_set(kernel, "release", json_string(sources->release));
	xjson_set(kernel, "options", json_string(OPTIONS));
	xjson_set(record, "kernel", json_incref(kernel));
	xjson_set(record, "initramfs", json_incref(initramfs));
	xjson_set(record, "module", json_pack("{sO?}", "sha256", module));
	return 0;
}

int vm_kit_check(struct vm *vm, struct pb_error *err)
{
	struct session *session = vm->session;
	struct kit_sources *sources;

	vm->kit = xnew(struct vm_kit);
	sources = &vm->kit->sources;
	return kit_find(sources, session->loop, session->config->kernel, session->config->runtime,
			err);
}

static int read_aliases(struct kit_sources *sources, char *const *pci, struct pb_error *err)
{
	for (; pci && *pci; pci++) {
		__autofree char *path = xasprintf("/sys/bus/pci/devices/%s/modalias", *pci);
		__autofree char *alias = read_file(AT_FDCWD, path, MODALIAS_MAX);

		if (!alias)
			return pb_fail_errno(err, "cannot read %s", path);
		alias[strcspn(alias, "\n")] = '\0';
		kit_add_alias(sources, alias);
	}
	return 0;
}

static void name_tool(struct session *session, const char *role, const char *path)
{
	xjson_set(session->tools, role, evidence_text(path, strlen(path)));
}

/* The two clocks at one moment: of several tries, the one that was least disturbed. */
static void read_clocks(uint64_t *cycles, uint64_t *ns)
{
	uint64_t least = UINT64_MAX;

	for (int i = 0; i < TSC_TRIES; i++) {
		uint64_t before = __rdtsc(), now = now_monotonic(), spent = __rdtsc() - before;

		if (i && spent >= least)
			continue;
		least = spent;
		*cycles = before + spent / 2;
		*ns = now;
	}
}

/*
 * An emulated CPU has the host's time stamp counter, and nothing tells the guest its rate.  On a
 * busy host the guest fails to measure that, and then waits for ever for its timer.
 */
static void choose_options(struct vm *vm)
{
	uint64_t cycles[2] = {}, ns[2] = {};
	unsigned int khz;

	if (!vm->session->config->emulate) {
		vm->kit->options = xstrdup(OPTIONS);
		return;
	}
	read_clocks(&cycles[0], &ns[0]);
	usleep(TSC_SPAN_US);
	read_clocks(&cycles[1], &ns[1]);
	khz = (unsigned int)((double)(cycles[1] - cycles[0]) * MSEC / (double)(ns[1] - ns[0]));
	vm->kit->options = xasprintf(OPTIONS " tsc_early_khz=%u", khz);
	xjson_set(json_object_get(vm->record, "kernel"), "tsc_early_khz", json_integer(khz));
}

int vm_kit_make(struct vm *vm, struct pb_error *err)
{
	struct kit_sources *sources = &vm->kit->sources;

	if (read_aliases(sources, vm->machine.pci, err) ||
	    kit_build(sources, true, vm->dir, vm->record, err))
		return -err->code;
	choose_options(vm);
	vm->machine.kernel = KIT_KERNEL;
	vm->machine.initramfs = KIT_INITRAMFS;
	vm->machine.options = vm->kit->options;
	name_tool(vm->session, "runtime", sources->runtime);
	name_tool(vm->session, "init", sources->init);
	name_tool(vm->session, "guest", sources->agent);
	if (sources->runc)
		xjson_set(vm->setup, "runtime", json_string(KIT_PROGRAMS "/runc"));
	return 0;
}

void vm_kit_release(struct vm *vm)
{
	if (!vm->kit)
		return;
	kit_sources_free(&vm->kit->sources);
	free(vm->kit->options);
	free(vm->kit);
	vm->kit = NULL;
}
