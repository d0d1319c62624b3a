// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "copy/ledger.h"
#include "session/alloc.h"

/* No file system keeps a hole, with the data between it and the next, in less. */
#define HOLE_SPACING	512

static json_t *count(uint64_t value)
{
	return json_integer((json_int_t)value);
}

static void note(const struct ledger *ledger, const char *type, json_t *fields)
{
	xjson_set(fields, "copy", json_integer(ledger->tape.number));
	session_note(ledger->tape.session, type, fields);
}

int ledger_open(struct ledger *ledger, struct session *session, json_t *fields,
		struct pb_error *err)
{
	*ledger = (struct ledger) {
		.tape = { .session = session, .type = "copy_data", .number = ++session->copies },
	};
	xjson_set(fields, "copy", json_integer(ledger->tape.number));
	return session_record(session, "copy", fields, err);
}

/* Lets the file grow by a hole up to @offset, and then by @len bytes. */
static int grow(struct ledger *ledger, uint64_t offset, size_t len)
{
	uint64_t hole = offset - ledger->file_size, size = ledger->size + hole + len;

	if (!ledger->file || offset < ledger->file_size || offset > COPY_SIZE_MAX ||
	    size > ledger->max_size ||
	    (hole && ++ledger->holes > 2 * ledger->entries + size / HOLE_SPACING))
		return -1;
	if (hole)
		note(ledger, "copy_hole", json_pack("{so,so}", "start", count(ledger->file_size),
						    "length", count(hole)));
	ledger->file_size = offset + len;
	ledger->size = size;
	return 0;
}

static void finish_file(struct ledger *ledger)
{
	xjson_set(ledger->file, "size", count(ledger->file_size));
	xjson_set(ledger->file, "offset", count(ledger->file_start));
	xjson_set(ledger->file, "length", count(ledger->tape.offset - ledger->file_start));
	note(ledger, "copy_entry", ledger->file);
	ledger->file = NULL;
	trail_leave(&ledger->trail);
}

/* The receiver gives the top entry's name to a file of the host's, so the sender has no choice. */
static bool may_begin(const struct ledger *ledger, const struct copy_packet *packet)
{
	uint64_t before = ledger->entries + ledger->skipped;

	if (ledger->file || before >= COPY_ENTRIES_MAX || strlen(packet->data) >= PATH_MAX ||
	    strlen(copy_detail(packet)) > PATH_MAX)
		return false;
	if (ledger->trail.depth)
		return true;
	return !before && (!ledger->top || !strcmp(packet->data, ledger->top));
}

static int add_entry(struct ledger *ledger, const struct copy_packet *packet)
{
	static const char *const kinds[] = {
		[COPY_FOLDER] = "folder", [COPY_FILE] = "file", [COPY_LINK] = "symlink",
		[COPY_SKIPPED] = "skipped",
	};
	const char *path = ledger->trail.path;
	uint32_t type = packet->header.type;
	json_t *fields;

	if (!may_begin(ledger, packet) || trail_enter(&ledger->trail, packet->data))
		return -1;
	fields = evidence_with_string(json_pack("{ss}", "kind", kinds[type]), "path",
				      *path ? path + 1 : ".");
	if (!*path)
		fields = evidence_with_string(fields, "name", packet->data);
	ledger->skipped += type == COPY_SKIPPED;
	ledger->entries += type != COPY_SKIPPED;

	if (type == COPY_LINK || type == COPY_SKIPPED) {
		fields = evidence_with_string(fields, type == COPY_LINK ? "target" : "reason",
					      copy_detail(packet));
		trail_leave(&ledger->trail);
	} else {
		xjson_set(fields, "mode", json_integer(packet->header.mode));
	}

	if (type == COPY_FILE) {
		ledger->file = fields;
		ledger->file_start = ledger->tape.offset;
		ledger->file_size = 0;
	} else {
		note(ledger, "copy_entry", fields);
	}
	return 0;
}

/* Returns -1 for a packet that is out of place. */
static int add(struct ledger *ledger, const struct copy_packet *packet)
{
	switch (packet->header.type) {
	case COPY_FOLDER:
	case COPY_FILE:
	case COPY_LINK:
	case COPY_SKIPPED:
		return add_entry(ledger, packet);
	case COPY_FOLDER_END:
		if (ledger->file || !ledger->trail.depth)
			return -1;
		trail_leave(&ledger->trail);
		return 0;
	case COPY_DATA:
		if (!packet->len || grow(ledger, packet->header.offset, packet->len))
			return -1;
		tape_write(&ledger->tape, packet->data, packet->len);
		return 0;
	case COPY_FILE_END:
		if (packet->len || grow(ledger, packet->header.offset, 0))
			return -1;
		finish_file(ledger);
		return 0;
	case COPY_END:
		return ledger->trail.depth ? -1 : 0;
	default:
		return -1;
	}
}

int ledger_add(struct ledger *ledger, const struct copy_packet *packet, struct pb_error *err)
{
	if (add(ledger, packet))
		return pb_fail(err, EPROTO, "the copy is malformed; use the pbox that %s",
			       "started the session");
	return session_check(ledger->tape.session, err);
}

json_t *ledger_close(struct ledger *ledger, struct pb_error *failure)
{
	json_t *totals = json_pack("{si,so,so,so}", "copy", ledger->tape.number,
				   "entries", count(ledger->entries),
				   "skipped", count(ledger->skipped),
				   "bytes", count(ledger->tape.offset));
	json_t *fields = json_copy(totals);
	struct pb_error err;

	if (ledger->file) {
		xjson_set(ledger->file, "truncated", json_true());
		finish_file(ledger);
	}
	tape_flush(&ledger->tape);

	if (failure->code) {
		xjson_set(fields, "errno", json_integer(failure->code));
		fields = evidence_with_string(fields, "error", failure->text);
	}
	xjson_set(fields, "outcome", json_string(failure->code ? "failed" : "copied"));
	if (session_record(ledger->tape.session, "copy_end", fields, &err) && !failure->code)
		*failure = err;
	return totals;
}
