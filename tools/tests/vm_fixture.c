// SPDX-License-Identifier: GPL-2.0
#include <assert.h>
#include <string.h>
#include <sys/socket.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "telemetry/notes.h"
#include "telemetry/tasks.h"
#include "tool/calls.h"
#include "vm/call.h"
#include "vm/link_frame.h"
#include "vm/notices.h"
#include "vm_fixture.h"

#define TURNS	8

static void idle(evutil_socket_t fd, short what, void *arg)
{
}

void vm_rig_begin(struct vm_rig *rig, struct loop *loop, struct evidence *evidence)
{
	int ends[2];

	memset(rig, 0, sizeof(*rig));
	config_init(&rig->config);
	rig->config.tier = 3;
	rig->session.loop = loop;
	rig->session.config = &rig->config;
	rig->session.tier = &tier_vm;
	rig->session.box = &rig->vm;
	rig->session.evidence = evidence;
	rig->session.record.name = xstrdup("s");
	rig->session.resource = json_object();
	rig->session.flush = event_new(loop->base, -1, 0, idle, NULL);
	rig->vm.session = &rig->session;
	assert(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
	vm_connect(&rig->vm, ends[0]);
	rig->guest = ends[1];
}

static void run(struct vm_rig *rig)
{
	for (int i = 0; i < TURNS; i++)
		event_base_loop(rig->session.loop->base, EVLOOP_NONBLOCK | EVLOOP_ONCE);
}

void vm_rig_exec(struct vm_rig *rig)
{
	static char *const argv[] = { "true", NULL };
	__autoclose int null = open("/dev/null", O_RDWR);
	struct exec_request request = { .argv = argv, .role = rig->role, .input = null };
	struct pb_error err;

	assert(!caller_open(&rig->caller, rig->session.loop, null, null, &err));
	assert(!caller_start(&rig->caller, &rig->session, &request, &err));
	run(rig);
}

void vm_rig_send(struct vm_rig *rig, const void *bytes, size_t len)
{
	if (send(rig->guest, bytes, len, MSG_NOSIGNAL) < 0)
		assert(rig->vm.gone.code);
	run(rig);
}

void vm_rig_say(struct vm_rig *rig, const char *json, size_t len)
{
	vm_rig_send(rig, &(struct frame){ FRAME_MESSAGE, 0, (uint32_t)len }, sizeof(struct frame));
	vm_rig_send(rig, json, len);
}

void vm_rig_hang_up(struct vm_rig *rig)
{
	close_fd(&rig->guest);
	run(rig);
}

void vm_rig_end(struct vm_rig *rig)
{
	vm_rig_hang_up(rig);
	assert(!rig->caller.exec);
	relay_close_background(&rig->session);
	calls_close(&rig->session);
	notes_close(&rig->session);
	tasks_close(&rig->session);
	caller_close(&rig->caller);
	vm_calls_free(&rig->vm);
	link_free(rig->vm.link);
	free(rig->session.record.name);
	event_free(rig->session.flush);
	json_decref(rig->session.resource);
	json_decref(rig->session.unreplayable);
}
