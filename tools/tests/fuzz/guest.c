// SPDX-License-Identifier: GPL-2.0
/*
 * The host's end of Tier 3's link, with a Harness under way.  A line that starts with a brace is
 * a message, and any other is sent as it is.  The last one also serves as the guest's report.
 */
#include "../vm_fixture.h"
#include "fuzz.h"
#include "telemetry/notes.h"
#include "telemetry/tasks.h"
#include "vm/events.h"

#define HELLO	"{\"kind\":\"hello\",\"protocol\":1,\"version\":\"" PBOX_VERSION "\"}"

static struct loop loop;
static char folder[32] = "/tmp/pbox-fuzz.XXXXXX";

static void remove_folder(void)
{
	rmdir(folder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *at = (const char *)data, *end = at + size;
	__autojson json_t *report = NULL;
	struct evidence *evidence;
	struct pb_error err;
	struct vm_rig rig;

	if (!loop.base)
		assert(!loop_init(&loop, &err) && mkdtemp(folder) && !atexit(remove_folder));
	assert(!evidence_create(folder, &evidence, &err));
	vm_rig_begin(&rig, &loop, evidence);
	vm_rig_say(&rig, HELLO, strlen(HELLO));
	assert(rig.vm.greeted);
	rig.role = PBOX_ROLE_HARNESS;
	vm_rig_exec(&rig);
	for (size_t len; at < end; at += len + 1) {
		len = ((const char *)memchr(at, '\n', end - at) ?: end) - at;
		json_decref(report);
		report = json_loadb(at, len, JSON_ALLOW_NUL, NULL);
		if (*at == '{')
			vm_rig_say(&rig, at, len);
		else
			vm_rig_send(&rig, at, len);
	}
	/* It may have been given up for that very line, which is no message. */
	rig.vm.given_up = false;
	vm_take_report(&rig.vm, report);
	notes_finish(&rig.session);
	tasks_describe(&rig.session);
	for (int i = GUARANTEE_KVM; i < GUARANTEE_COUNT; i++)
		assert(!rig.session.guarantees.of[i].held);

	/* Whatever it said, its command ends and the evidence can still be written. */
	assert(!evidence_write(evidence, "resource.json", json_incref(rig.session.resource), &err));
	assert(!evidence_write(evidence, "said.json",
			       guarantees_to_json(&rig.session.guarantees, KEY_SOFTWARE), &err));
	vm_rig_end(&rig);
	assert(!evidence_flush(evidence, &err));
	evidence_discard(evidence);
	return 0;
}
