// SPDX-License-Identifier: GPL-2.0
#include <glob.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "session/alloc.h"
#include "session/container.h"
#include "session/fs.h"
#include "session/gpus.h"
#include "session/pci.h"
#include "telemetry/physical.h"
#include "vm/vfio.h"

/* In the Supervisor's own mounts. */
#define NODES_FOLDER	RUN_FOLDER "/devices"
/* Where images made for CUDA look for them. */
#define LIBRARY_FOLDER	"/usr/local/nvidia/lib64"
#define LIBRARY_PATH	"LD_LIBRARY_PATH="
#define SMI		"nvidia-smi"
#define LIBRARIES_MAX	64

/* What a computation needs that must be of the kernel driver's own version. */
#define LIBRARIES	"lib{cuda,cudadebugger,nvidia-{ml,cfg,allocator,compiler,fatbinaryloader," \
			"gpucomp,nvvm,nvvm70,opencl,ptxjitcompiler,tileiras}}.so*"

static const json_t *access_of(const struct session *session, size_t card)
{
	return json_object_get(json_array_get(physical_cards(session), card), "access");
}

static const char *text_of(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

static void set_default(struct session *session, const char *pair)
{
	env_put(&session->defaults.env, &session->defaults.nr_env, pair);
}

/* NULL if one of the cards that it selects has no entry: the rest alone would hide that one. */
static char *selection(const struct session *session, const char *variable)
{
	char *pair = NULL;

	for (size_t i = 0; access_of(session, i); i++) {
		const char *value = text_of(access_of(session, i), "value");
		__autofree char *before = NULL;

		if (strcmp(text_of(access_of(session, i), "variable"), variable) != 0)
			continue;
		before = pair;
		if (!value)
			return NULL;
		pair = xasprintf("%s%c%s", before ?: variable, before ? ',' : '=', value);
	}
	return pair;
}

void gpus_select(struct session *session)
{
	for (size_t i = 0; access_of(session, i); i++) {
		const json_t *access = access_of(session, i);
		const json_t *others = json_object_get(access, "settings");
		__autofree char *pair = selection(session, text_of(access, "variable"));

		if (pair)
			set_default(session, pair);
		for (size_t j = 0; j < json_array_size(others); j++)
			set_default(session, json_string_value(json_array_get(others, j)));
	}
}

/* A path that is not UTF-8 cannot be named to a runtime. */
static void add_file(json_t *files, const char *folder, const char *path)
{
	__autofree char *source = realpath(path, NULL);
	__autofree char *inside = path_join(folder, strrchr(path, '/') + 1);

	if (source && json_object_size(files) < LIBRARIES_MAX)
		json_object_set_new(files, inside, json_string(source));
}

/* The host's paths, by those inside. */
static json_t *driver_files(const struct session *session)
{
	__autofree char *pattern = NULL, *smi = NULL;
	__cleanup(globfree) glob_t found = {};
	json_t *files = must(json_object());
	const char *folder = NULL;

	for (size_t i = 0; !folder && access_of(session, i); i++)
		folder = text_of(access_of(session, i), "libraries");
	if (!folder)
		return files;
	pattern = path_join(folder, LIBRARIES);
	glob(pattern, GLOB_BRACE, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		add_file(files, LIBRARY_FOLDER, found.gl_pathv[i]);
	smi = find_program(SMI);
	if (smi)
		add_file(files, "/usr/local/bin", smi);
	return files;
}

static void add_library_path(struct session *session)
{
	const char *before = "";
	__autofree char *pair = NULL;

	for (unsigned int i = 0; i < session->defaults.nr_env; i++) {
		if (!strncmp(session->defaults.env[i], LIBRARY_PATH, strlen(LIBRARY_PATH)))
			before = session->defaults.env[i] + strlen(LIBRARY_PATH);
	}
	if (strstr(before, LIBRARY_FOLDER))
		return;
	pair = xasprintf(LIBRARY_PATH "%s%s" LIBRARY_FOLDER, before, *before ? ":" : "");
	set_default(session, pair);
}

int gpus_plan(struct session *session, struct layout *layout, struct pb_error *err)
{
	const struct container *box = session->box;
	__autojson json_t *files = NULL;

	if (!session->config->gpus)
		return 0;
	if (box->runtime.kind == RUNTIME_RUNSC)
		return pb_fail_usage(err, "gVisor cannot be handed a card; drop --gpu or --runtime");
	files = driver_files(session);
	/* Mount points, which in the mask are no change. */
	for (void *at = json_object_iter(files); at; at = json_object_iter_next(files, at)) {
		const char *path = json_object_iter_key(at);

		if (layout_owner(layout, path)->kind != LAYER_OVERLAY)
			return pb_fail_usage(err, "--gpu: %s would lie in a writable share; %s",
					     path, "share it at another path");
		layout_mask(layout, MASK_FILE, path, 0644, "");
	}
	if (json_object_size(files))
		add_library_path(session);
	return 0;
}

/* Adds those that all the cards of a vendor share. */
static void add_common_nodes(json_t *nodes)
{
	static const char *const paths[] = { "/dev/kfd", "/dev/nvidiactl", "/dev/nvidia-uvm" };
	struct stat st;

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		if (!stat(paths[i], &st) && S_ISCHR(st.st_mode))
			xjson_set(nodes, paths[i], json_integer((json_int_t)st.st_rdev));
	}
}

/* In a guest, the PCI devices that are not the VMM's own are those that were passed through. */
static int find_passed_nodes(json_t *nodes, struct pb_error *err)
{
	__autoclosedir DIR *listing = opendir(PCI_DEVICES_FOLDER);
	struct dirent *entry;

	while (listing && (entry = next_entry(listing))) {
		__cleanup(pci_parts_free) struct pci_parts parts = {};

		if (pci_has_driver(entry->d_name, "virtio-pci"))
			continue;
		if (pci_find_parts(entry->d_name, &parts, err))
			return -err->code;
		json_object_update(nodes, parts.chars);
	}
	add_common_nodes(nodes);
	if (json_object_size(nodes) > PBOX_DEVICES_MAX)
		return pb_fail(err, E2BIG, "the devices have more than %d nodes", PBOX_DEVICES_MAX);
	return 0;
}

/* Fills @nodes with the numbers of the host's devices, by their paths. */
static int find_nodes(const struct session *session, json_t *nodes, struct pb_error *err)
{
	if (session->inside)
		return find_passed_nodes(nodes, err);
	for (size_t i = 0; access_of(session, i); i++) {
		const json_t *paths = json_object_get(access_of(session, i), "nodes");

		if (!paths)
			return pb_fail(err, ENODEV, "--gpu: a card's driver names no device; %s",
				       "give --tier 0 to meter it on the host");
		for (size_t j = 0; j < json_array_size(paths); j++) {
			const char *path = json_string_value(json_array_get(paths, j));
			struct stat st;

			if (stat(path, &st) || !S_ISCHR(st.st_mode))
				return pb_fail(err, ENODEV, "--gpu: there is no device %s; %s", path,
					       strstr(path, "nvidia") ?
					       "run 'nvidia-modprobe -u -c 0'" : "load its driver");
			xjson_set(nodes, path, json_integer((json_int_t)st.st_rdev));
		}
	}
	return 0;
}

static void add_bind(json_t *spec, const char *source, const char *path, const char *option)
{
	xjson_append(json_object_get(spec, "mounts"),
		     json_pack("{ss,ss,ss,s[ssss]}", "destination", path, "type", "bind",
			       "source", source, "options", "bind", "ro", "nosuid", option));
}

/* The runtime adds the devices that every container has. */
static json_t *device_rules(json_t *spec)
{
	json_t *section = json_object_get(spec, "linux");
	json_t *rules = must(json_pack("[{sb,ss}]", "allow", false, "access", "rwm"));

	if (!json_object_get(section, "resources"))
		xjson_set(section, "resources", json_object());
	xjson_set(json_object_get(section, "resources"), "devices", rules);
	return rules;
}

/*
 * In a user namespace a runtime cannot make nodes, and the host's may be for a group that does
 * not exist inside.  So the container gets copies that each of its users may open.
 */
static int add_nodes(json_t *spec, json_t *nodes, struct pb_error *err)
{
	json_t *rules = device_rules(spec);

	if ((mkdir(RUN_FOLDER, 0711) && errno != EEXIST) ||
	    (mkdir(NODES_FOLDER, 0755) && errno != EEXIST) ||
	    mount("tmpfs", NODES_FOLDER, "tmpfs", MS_NOSUID | MS_NOEXEC, "mode=755"))
		return pb_fail_errno(err, "cannot mount a tmpfs at " NODES_FOLDER);
	for (void *at = json_object_iter(nodes); at; at = json_object_iter_next(nodes, at)) {
		const char *path = json_object_iter_key(at);
		dev_t number = json_integer_value(json_object_iter_value(at));
		__autofree char *copy = path_join(NODES_FOLDER, strrchr(path, '/') + 1);

		if (mknod(copy, S_IFCHR, number) || chmod(copy, 0666))
			return pb_fail_errno(err, "cannot make a copy of %s", path);
		add_bind(spec, copy, path, "noexec");
		xjson_append(rules, json_pack("{sb,ss,si,si,ss}", "allow", true, "type", "c",
					      "major", major(number), "minor", minor(number),
					      "access", "rw"));
	}
	return 0;
}

int gpus_hand_in(struct session *session, json_t *spec, struct pb_error *err)
{
	__autojson json_t *nodes = must(json_object()), *files = NULL;

	if (find_nodes(session, nodes, err))
		return -err->code;
	if (!json_object_size(nodes))
		return 0;
	files = driver_files(session);
	for (void *at = json_object_iter(files); at; at = json_object_iter_next(files, at))
		add_bind(spec, json_string_value(json_object_iter_value(at)),
			 json_object_iter_key(at), "nodev");
	return add_nodes(spec, nodes, err);
}

unsigned int gpus_devices(const struct session *session, uint32_t *devices)
{
	__autojson json_t *nodes = must(json_object());
	unsigned int count = 0;
	struct pb_error ignored;

	if (find_nodes(session, nodes, &ignored))
		return 0;
	for (void *at = json_object_iter(nodes); at; at = json_object_iter_next(nodes, at))
		devices[count++] = json_integer_value(json_object_iter_value(at));
	return count;
}

void gpus_qualify(struct session *session)
{
	const struct config *config = session->config;
	struct guarantees *all = &session->guarantees;
	__autofree char *reason = xstrdup(all->of[GUARANTEE_CLOCK].reason);

	if ((config->gpus || config->devices) && all->of[GUARANTEE_CLOCK].held)
		guarantee_set(all, GUARANTEE_CLOCK, true, "%s; the %s have %s", reason,
			      config->gpus ? "cards of --gpu" : "devices of --device",
			      "timers and counters of their own");
	vm_vfio_qualify(session);
}
