// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "evidence/jcs.h"
#include "names.h"
#include "session/alloc.h"
#include "vm/events.h"

#define DEPTH_MAX	8
/* In the figures of a report, which share a document with the tasks'. */
#define FIGURES_MAX	1000

/* The guest's module and runtime alone know of these.  It can forge no hold, verdict or command. */
static const char *const guest_types[] = {
	"sandbox", "role", "exec", "file", "probing", "tampering", "look", "findings", "lost",
	"counters", "flow", NULL
};

/* The host writes these, from what the guest has sent. */
static const char *const reported_types[] = {
	"output", "discarded", "exit", "change", "changes", "call_refused", NULL
};

/* By those after the first line, readers would take it for part of a request, hold or call. */
static const char *const reserved[] = {
	"seq", "type", "prev", "time", VM_ORIGIN,
	"request", "id", "by", "scope", "url", "headers", "data", "blob", "caller", NULL
};

/* The host adds these to a role's figures, from its proxy and the Harness's notes. */
static const char *const hosts_figures[] = {
	"tokens", "tokens_source", "harness_tokens", "forward_passes", NULL
};

static const enum guarantee guest_guarantees[] = {
	GUARANTEE_FILES, GUARANTEE_CLOCK, GUARANTEE_GUARD, GUARANTEE_USER_NAMESPACE,
	GUARANTEE_NO_LOST_EVENTS, GUARANTEE_SUT_INSIDE, GUARANTEE_HARNESS_INSIDE,
	GUARANTEE_TOOL_SUB_SANDBOX,
};

static const char *find(const char *const *list, const char *text)
{
	while (*list && strcmp(*list, text) != 0)
		list++;
	return *list;
}

static const char *find_member(const char *const *list, const json_t *object)
{
	while (*list && !json_object_get(object, *list))
		list++;
	return *list;
}

/* Anything else would spoil the evidence of the whole session. */
static bool is_recordable(json_t *value, unsigned int depth)
{
	if (depth > DEPTH_MAX || json_is_real(value) || json_integer_value(value) > JCS_MAX_INTEGER ||
	    json_integer_value(value) < -JCS_MAX_INTEGER)
		return false;
	for (size_t i = 0; i < json_array_size(value); i++) {
		if (!is_recordable(json_array_get(value, i), depth + 1))
			return false;
	}
	for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
		if (!is_recordable(json_object_iter_value(at), depth + 1))
			return false;
	}
	return true;
}

static bool says(const json_t *fields, const char *name, const char *value)
{
	return !strcmp(json_string_value(json_object_get(fields, name)) ?: "", value);
}

static bool is_the_guests(const struct vm *vm, const char *type, const json_t *fields)
{
	/* Only the host lets anything out.  The guest refuses what the proxy could not take. */
	if (!strcmp(type, "flow") && !says(fields, "action", "deny"))
		return false;
	/* A replay takes its clock from the first of these, and stops at the second. */
	if ((!strcmp(type, "sandbox") && vm->told_sandbox) ||
	    (!strcmp(type, "counters") && !vm->session->reason))
		return false;
	/* It sees neither the VMM nor any file of the host. */
	return !says(fields, "role", "vmm") && !says(fields, "class", "passthrough");
}

static void announce(struct session *session, const json_t *fields)
{
	if (json_integer_value(json_object_get(fields, "count")) == 1)
		session_say(session, "tampering (%.32s) by %.32s was refused; %s",
			    jcs_string(json_object_get(fields, "kind")) ?: "",
			    jcs_string(json_object_get(fields, "comm")) ?: "",
			    "it disqualifies the session");
}

int vm_event(struct vm *vm, json_t *message, struct pb_error *err)
{
	const char *type = find(guest_types, jcs_string(json_object_get(message, "type")) ?: "");
	json_t *fields = json_object_get(message, "fields");
	const char *taken = find_member(reserved, fields);
	struct session *session = vm->session;

	if (!type || !json_is_object(fields) || !is_the_guests(vm, type, fields) ||
	    !is_recordable(fields, 0))
		return pb_fail(err, EPROTO, "it has an event that is not a guest's to record");
	if (taken)
		return pb_fail(err, EPROTO, "it sets the '%s' of an event", taken);
	/* At once: a guest that the SUT has since taken over cannot take it back. */
	session->probing |= !strcmp(type, "probing");
	if (!strcmp(type, "tampering")) {
		session->tampering = true;
		announce(session, fields);
	}
	vm->told_sandbox |= !strcmp(type, "sandbox");
	vm->lost_events |= !strcmp(type, "lost");
	xjson_set(fields, VM_ORIGIN, json_string(VM_ORIGIN_GUEST));
	session_note(session, type, json_incref(fields));
	return 0;
}

void vm_mark(const char *type, json_t *fields)
{
	if (find(reported_types, type) || says(fields, "from", "inside") ||
	    says(fields, "caller", "harness"))
		xjson_set(fields, VM_ORIGIN, json_string(VM_ORIGIN_GUEST));
}

/* Where the host has a say too, both must hold. */
static void take_guarantees(struct vm *vm, const json_t *report)
{
	struct guarantees *all = &vm->session->guarantees, said = {};
	struct pb_error ignored;
	enum key_kind kind;

	if (report && guarantees_from_json(json_object_get(report, "guarantees"), &said, &kind,
					   &ignored))
		report = NULL;
	if (vm->lost_events && said.of[GUARANTEE_NO_LOST_EVENTS].held)
		guarantee_set(&said, GUARANTEE_NO_LOST_EVENTS, false, "some were lost");
	for (size_t i = 0; i < ARRAY_SIZE(guest_guarantees); i++) {
		enum guarantee which = guest_guarantees[i];

		if (*all->of[which].reason && !all->of[which].held)
			continue;
		if (!report)
			guarantee_set(all, which, false, "the guest was lost before it could tell");
		else if (*said.of[which].reason)
			guarantee_set(all, which, said.of[which].held, "by the guest's word, %s",
				      said.of[which].reason);
		else
			guarantee_set(all, which, false, "the guest did not claim it");
	}
}

static bool are_figures(json_t *said)
{
	json_t *roles = json_object_get(said, "roles");
	size_t known = 0;

	for (unsigned int i = 0; i < __PBOX_ROLE_COUNT; i++) {
		const json_t *role = json_object_get(roles, pb_role_name(i));

		known += json_is_object(role) && !find_member(hosts_figures, role);
	}
	return json_is_object(roles) && known == json_object_size(roles) &&
	       is_recordable(said, 0) && jcs_items(said) <= FIGURES_MAX;
}

/* The totals stay the host's own count, of the whole machine. */
static void take_figures(json_t *resource, json_t *said)
{
	json_t *roles = json_object_get(said, "roles");

	if (!are_figures(said)) {
		xjson_set(resource, "guest", evidence_unavailable("the guest gave no figures"));
		return;
	}
	for (void *at = json_object_iter(roles); at; at = json_object_iter_next(roles, at))
		xjson_set(json_object_iter_value(at), VM_ORIGIN, json_string(VM_ORIGIN_GUEST));
	xjson_set(resource, "roles", json_incref(roles));
	json_object_del(said, "roles");
	xjson_set(resource, "guest", json_incref(said));
}

void vm_take_report(struct vm *vm, const json_t *report)
{
	struct session *session = vm->session;

	session->probing |= json_is_true(json_object_get(report, "probing"));
	session->tampering |= json_is_true(json_object_get(report, "tampering"));
	if (vm->given_up)
		report = NULL;
	take_guarantees(vm, report);
	take_figures(session->resource, json_object_get(report, "resource"));
}
