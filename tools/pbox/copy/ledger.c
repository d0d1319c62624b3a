// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "copy/ledger.h"
#include "session/alloc.h"

static json_t *count(uint64_t value)
{
	return json_integer((json_int_t)value);
}

static void note(const struct ledger *ledger, const char *type, json_t *fields)
{
	xjson_set(fields, "copy", json_integer(ledger->number));
	session_note(ledger->session, type, fields);
}

static int check_session(const struct session *session, struct pb_error *err)
{
	if (!session->failed)
		return 0;
	*err = session->failure;
	return -err->code;
}

int ledger_open(struct ledger *ledger, struct session *session, json_t *fields,
		struct pb_error *err)
{
	*ledger = (struct ledger){ .session = session, .number = ++session->copies };
	note(ledger, "copy", fields);
	return check_session(session, err) ?: evidence_flush(session->evidence, err);
}

static void finish_blob(struct ledger *ledger)
{
	char hash[SHA256_HEX_SIZE];
	struct pb_error err;

	if (!ledger->blob)
		return;
	if (evidence_blob_finish(ledger->blob, hash, &err))
		session_fail(ledger->session, &err);
	else
		note(ledger, "copy_data",
		     json_pack("{so,so,ss}", "offset", count(ledger->bytes - ledger->blob_len),
			       "length", count(ledger->blob_len), "blob", hash));
	ledger->blob = NULL;
	ledger->blob_len = 0;
}

static void store(struct ledger *ledger, const char *data, size_t len)
{
	struct evidence *evidence = ledger->session->evidence;
	struct pb_error err;

	if (ledger->blob_len + len > LEDGER_BLOB_MAX)
		finish_blob(ledger);
	if ((!ledger->blob && evidence_blob_open(evidence, &ledger->blob, &err)) ||
	    evidence_blob_write(ledger->blob, data, len, &err)) {
		session_fail(ledger->session, &err);
		return;
	}
	ledger->blob_len += len;
	ledger->bytes += len;
	ledger->file_size += len;
}

static int skip_to(struct ledger *ledger, uint64_t offset)
{
	if (!ledger->file || offset < ledger->file_size || offset > COPY_SIZE_MAX)
		return -1;
	if (offset > ledger->file_size)
		note(ledger, "copy_hole", json_pack("{so,so}", "start", count(ledger->file_size),
						    "length", count(offset - ledger->file_size)));
	ledger->file_size = offset;
	return 0;
}

static void finish_file(struct ledger *ledger)
{
	xjson_set(ledger->file, "size", count(ledger->file_size));
	xjson_set(ledger->file, "offset", count(ledger->file_start));
	xjson_set(ledger->file, "length", count(ledger->bytes - ledger->file_start));
	note(ledger, "copy_entry", ledger->file);
	ledger->file = NULL;
	trail_leave(&ledger->trail);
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

	if (ledger->file || trail_enter(&ledger->trail, packet->data))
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
		ledger->file_start = ledger->bytes;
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
		if (skip_to(ledger, packet->header.offset))
			return -1;
		store(ledger, packet->data, packet->len);
		return 0;
	case COPY_FILE_END:
		if (skip_to(ledger, packet->header.offset))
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
	return check_session(ledger->session, err);
}

json_t *ledger_close(struct ledger *ledger, const struct pb_error *failure)
{
	json_t *totals = json_pack("{si,so,so,so}", "copy", ledger->number,
				   "entries", count(ledger->entries),
				   "skipped", count(ledger->skipped),
				   "bytes", count(ledger->bytes));
	json_t *fields = json_copy(totals);

	if (ledger->file) {
		xjson_set(ledger->file, "truncated", json_true());
		finish_file(ledger);
	}
	finish_blob(ledger);

	if (failure) {
		xjson_set(fields, "errno", json_integer(failure->code));
		fields = evidence_with_string(fields, "error", failure->text);
	}
	xjson_set(fields, "outcome", json_string(failure ? "failed" : "copied"));
	note(ledger, "copy_end", fields);
	return totals;
}
