// SPDX-License-Identifier: GPL-2.0
/* The jail's life, in the order that lets no VMM run before the module knows of it. */
#include <string.h>
#include <sys/stat.h>

#include "session/alloc.h"
#include "session/cgroup.h"
#include "session/fs.h"
#include "session/host.h"
#include "session/network.h"
#include "session/state.h"
#include "telemetry/resource.h"
#include "vm/jail.h"
#include "vm/net.h"

#define POLL_STEP	(10 * MSEC)
#define EMPTY_LIMIT	(120 * NSEC_PER_SEC)
/* Beside one for each of the guest's CPUs: the VMM's own, KVM's and vhost's. */
#define THREADS_MAX	1024

static int check_network(const struct config *config, struct pb_error *err)
{
	if (config->net == PBOX_NET_HOLD)
		return pb_fail_usage(err, "--net hold: %s; give --net record or --net off",
				     "a Tier 3 guest has no network card");
	if (config->network)
		return pb_fail_usage(err, "--network: %s; give --tier 2",
				     "a Tier 3 guest reaches nothing but the proxy");
	return 0;
}

int vm_jail_check(struct vm *vm, struct pb_error *err)
{
	struct session *session = vm->session;
	struct vm_jail *jail = xnew(struct vm_jail);
	int ret;

	*jail = (struct vm_jail) {
		.vm = vm,
		.monitor = {
			.session = session,
			.ids = &jail->ids,
			.broker = &jail->broker,
			.pause = &jail->pause,
		},
		.broker = BROKER_INIT,
		.ids = IDS_INIT,
		.first_mounts = jail_mount_namespace(),
		.stage = -1,
		.folder = -1,
		.cgroup = -1,
		.runtime = { .loop = session->loop, .ids = &jail->ids },
		.oci = { .runtime = &jail->runtime, .netns = -1 },
	};
	vm->jail = jail;
	ret = check_network(session->config, err) ?: host_check_root(err) ?:
	      host_find_program(RUNTIME_PROGRAM, &jail->runtime.program, err) ?:
	      pb_client_open(&jail->client, err) ?: cgroup_check(err);
	if (ret || session->config->net != PBOX_NET_RECORD)
		return ret;
	broker_init(&jail->broker, session, jail->client);
	return process_find(&jail->broker.program, err);
}

static void name_tool(struct session *session, const char *role, const char *path)
{
	if (path)
		xjson_set(session->tools, role, evidence_text(path, strlen(path)));
}

int vm_jail_begin(struct vm *vm, struct pb_error *err)
{
	name_tool(vm->session, "jail", vm->jail->runtime.program);
	name_tool(vm->session, "network", vm->jail->broker.program);
	return broker_start(&vm->jail->broker, err);
}

const char *vm_jail_certificate(const struct vm *vm)
{
	return vm->jail->broker.certificate;
}

int vm_jail_make(struct vm *vm, struct pb_error *err)
{
	const struct config limits = {
		.tier = 3,
		.memory = jail_memory_limit(&vm->machine),
		.pids = vm->machine.cpus + THREADS_MAX,
	};
	struct session *session = vm->session;
	struct vm_jail *jail = vm->jail;
	int ret = ids_claim(&jail->ids, err) ?: state_make(STATE_RUNTIME, &jail->oci.root, err);

	if (ret)
		return ret;
	jail->oci.bundle = path_join(session->record.path, JAIL_FOLDER);
	jail->oci.id = xstrdup(session->record.id);
	jail->cgroup = cgroup_create(session->record.id, &limits, err);
	if (jail->cgroup < 0)
		return jail->cgroup;
	session->cgroup = jail->cgroup;
	xjson_set(vm->record, "jail", json_pack("{sI,sI}", "uid", (json_int_t)jail->ids.first,
						"memory_limit_bytes", (json_int_t)limits.memory));
	return 0;
}

static int await_runtime(struct vm_jail *jail, struct runtime_call *call, struct pb_error *err)
{
	if (!loop_wait_child(jail->runtime.loop, &call->child, RUNTIME_CALL_LIMIT))
		return pb_fail(err, ETIMEDOUT, "'%s %s' does not end", jail->runtime.program,
			       call->verb);
	return runtime_call_result(&jail->oci, call, err);
}

static int create(struct vm_jail *jail, json_t *spec, const int fds[4], struct pb_error *err)
{
	__cleanup(runtime_call_free) struct runtime_call call = { .log = -1 };
	int ret;

	jail->oci.fds = fds;
	ret = runtime_create(&jail->oci, spec, &call, err);
	jail->oci.fds = NULL;
	if (ret)
		return ret;
	ret = await_runtime(jail, &call, err);
	loop_adopt(jail->runtime.loop, &jail->process, ret ? 0 : runtime_call_pid(&call));
	if (!ret && !jail->process.running)
		return pb_fail(err, ESRCH, "the VMM's sandbox ended as it was made");
	return ret;
}

static void on_events(evutil_socket_t fd, short what, void *arg)
{
	struct vm_jail *jail = arg;
	struct pb_error err;
	int ret = pb_client_dispatch(jail->client, &err);

	if (ret == -ENOBUFS) {
		jail->monitor.gaps++;
	} else if (ret < 0) {
		event_del(jail->on_events);
		session_fail(jail->vm->session, &err);
	}
}

static int register_sandbox(struct vm_jail *jail, const uint32_t *devices, unsigned int nr_devices,
			    struct pb_error *err)
{
	const struct session *session = jail->vm->session;
	__autofree char *path = xasprintf("/proc/%d/root", jail->process.pid);
	__autoclose int root = open(path, O_PATH | O_CLOEXEC);
	__autoclose int folder = root < 0 ? -1 : open_beneath(root, &VM_FOLDER_INSIDE[1], O_PATH);
	__autoclose int run = folder < 0 ? -1 : open_beneath(folder, VM_RUN, O_PATH);
	/* A thread is named through /proc. */
	__autoclose int proc = run < 0 ? -1 : open_beneath(root, "proc", O_PATH);
	const struct pb_mount mounts[] = {
		{ root, PBOX_FILE_REDIRECTED, "/" },
		{ folder, PBOX_FILE_PASSTHROUGH, VM_FOLDER_INSIDE },
		{ run, PBOX_FILE_SCRATCH, VM_FOLDER_INSIDE "/" VM_RUN },
		{ proc, PBOX_FILE_SCRATCH, "/proc" },
	};
	const struct pb_sandbox_config config = {
		.name = session->config->name,
		.cgroup_fd = jail->cgroup,
		.pid = jail->process.pid,
		.mounts = mounts,
		.nr_mounts = ARRAY_SIZE(mounts),
		.owned = true,
		.real_clock = true,
		.net_mode = session->config->net,
		.hold_timeout = session->config->hold_timeout,
		.devices = devices,
		.nr_devices = nr_devices,
	};
	struct pb_status status;

	jail->folder = proc < 0 ? -1 : fcntl(folder, F_DUPFD_CLOEXEC, 0);
	if (jail->folder < 0)
		return pb_fail_errno(err, "cannot open the VMM's root");
	pb_client_on_event(jail->client, jail_event, jail);
	if (pb_sandbox_new(jail->client, &config, &status, err))
		return pb_context(err, "cannot make the VMM's sandbox");
	jail->registered = true;
	jail->on_events = must(event_new(session->loop->base, pb_client_fd(jail->client),
					 EV_READ | EV_PERSIST, on_events, jail));
	event_add(jail->on_events, NULL);
	return 0;
}

static int add_rules(struct vm_jail *jail, struct pb_error *err)
{
	const struct config *config = jail->vm->session->config;
	int ret = 0;

	for (unsigned int i = 0; !ret && i < config->nr_rules; i++)
		ret = pb_rule_add(jail->client, config->name, config->rules[i].action,
				  &config->rules[i].dest, NULL, err);
	return ret;
}

static char *read_devices(const struct session *session)
{
	return vm_net_read_devices(vm_of(session));
}

static int add_network(struct vm_jail *jail, struct pb_error *err)
{
	if (!jail->broker.session)
		return 0;
	jail->vm->session->read_devices = read_devices;
	jail_pause_init(jail);
	return broker_connect(&jail->broker, 0, err) ?: vm_net_start(jail->vm, &jail->broker, err);
}

static void on_vmm_end(struct child *process)
{
	struct vm_jail *jail = container_of(process, struct vm_jail, process);

	jail->ended(jail->vm, process->status);
}

static int start(struct vm_jail *jail, struct pb_error *err)
{
	__cleanup(runtime_call_free) struct runtime_call call = { .log = -1 };

	jail->process.ended = on_vmm_end;
	return runtime_start(&jail->oci, &call, err) ?: await_runtime(jail, &call, err);
}

int vm_jail_run(struct vm *vm, char *const *argv, const int fds[4],
		void (*ended)(struct vm *vm, int status), struct pb_error *err)
{
	__autojson json_t *mounts = must(json_array());
	struct vm_jail *jail = vm->jail;
	unsigned int nr_devices = vm->machine.nr_nodes;
	uint32_t devices[VM_NODES_MAX + 1];
	struct stat st;
	json_t *spec;

	if (jail_files_make(jail, argv[0], mounts, err))
		return -err->code;
	spec = jail_spec(jail, argv, mounts, devices, err);
	if (!spec)
		return -err->code;
	if (fds[3] >= 0 && !fstat(fds[3], &st) && S_ISCHR(st.st_mode))
		devices[nr_devices++] = st.st_rdev;
	jail->ended = ended;
	/* The guest boots while the proxy is wired. */
	return create(jail, spec, fds, err) ?: register_sandbox(jail, devices, nr_devices, err) ?:
	       start(jail, err) ?: add_rules(jail, err) ?: add_network(jail, err);
}

int vm_jail_folder(const struct vm *vm)
{
	return vm->jail ? vm->jail->folder : vm->dir;
}

void vm_jail_describe(struct vm *vm, json_t *status)
{
	struct vm_jail *jail = vm->jail;
	struct pb_status sandbox;
	struct pb_error ignored;
	uint64_t value;

	xjson_set(status, "vmm_pid", json_integer(jail->process.pid));
	if (cgroup_figure(jail->cgroup, "memory.current", NULL, &value))
		xjson_set(status, "memory_bytes", json_integer((json_int_t)value));
	if (cgroup_figure(jail->cgroup, "cpu.stat", "usage_usec", &value))
		xjson_set(status, "cpu_usec", json_integer((json_int_t)value));
	xjson_set(status, "paused", json_boolean(jail->paused));
	if (jail->registered &&
	    !pb_sandbox_get(jail->client, vm->session->config->name, &sandbox, &ignored))
		xjson_set(status, "holds_waiting",
			  json_integer((json_int_t)sandbox.counters[PBOX_COUNTER_HOLDS_WAITING]));
}

bool vm_jail_settle(struct vm *vm, uint64_t deadline)
{
	return broker_settle(&vm->jail->broker, deadline);
}

/* On Linux 6.1, KVM and vhost put kernel threads there, which end a little after the VMM. */
static int end_tasks(struct vm_jail *jail, struct pb_error *err)
{
	uint64_t limit = now_monotonic() + EMPTY_LIMIT;

	while (jail->process.running || cgroup_populated(jail->cgroup, ".")) {
		if (cgroup_kill(jail->cgroup, "."))
			return pb_fail_errno(err, "cannot kill the VMM");
		if (!time_left(limit))
			return pb_fail(err, EBUSY, "the VMM does not end");
		loop_wait(jail->runtime.loop, POLL_STEP);
	}
	return 0;
}

static int unregister(struct vm_jail *jail, struct pb_status *status, struct pb_error *err)
{
	int ret;

	broker_stop(&jail->broker);
	vm_net_stop(jail->vm);
	jail->registered = false;
	event_drop(&jail->on_events);
	ret = pb_sandbox_del(jail->client, jail->vm->session->config->name, status, err);
	broker_finish(&jail->broker);
	return ret;
}

int vm_jail_stop(struct vm *vm, struct pb_error *err)
{
	struct session *session = vm->session;
	struct vm_jail *jail = vm->jail;
	__autofree char *devices = vm_net_read_devices(vm);
	struct pb_status status;
	int ret;

	pause_finish(&jail->pause);
	ret = end_tasks(jail, err) ?: unregister(jail, &status, err);
	if (ret)
		return ret;
	jail_files_release(jail);
	session->resource = resource_from_cgroup(jail->cgroup, &session->resource_measured);
	resource_add_network(session->resource, devices, NETWORK_LINK);
	jail_claim(jail, &status);
	return 0;
}

void vm_jail_release(struct vm *vm)
{
	const char *id = vm->session->record.id;
	struct vm_jail *jail = vm->jail;
	struct pb_error ignored;

	if (!jail)
		return;
	pause_finish(&jail->pause);
	jail->process.ended = NULL;
	if (jail->cgroup >= 0)
		end_tasks(jail, &ignored);
	loop_unwatch(&jail->process);
	if (jail->registered)
		unregister(jail, NULL, &ignored);
	broker_stop(&jail->broker);
	pb_client_close(jail->client);
	jail_files_release(jail);
	if (jail->cgroup >= 0) {
		cgroup_remove(id, &ignored);
		close_fd(&jail->cgroup);
		runtime_forget(id, &ignored);
		vm->session->cgroup = -1;
	}
	close_fd(&jail->folder);
	ids_release(&jail->ids);
	monitor_free(&jail->monitor);
	broker_free(&jail->broker);
	runtime_container_free(&jail->oci);
	runtime_free(&jail->runtime);
	free(jail);
	vm->jail = NULL;
}
