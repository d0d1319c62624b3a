// SPDX-License-Identifier: GPL-2.0
/* The folder, its documents and its log. */
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>

#include "evidence/io.h"
#include "evidence/writer.h"
#include "listing.h"
#include "units.h"

int writer_usable(const struct evidence *ev, struct pb_error *err)
{
	if (ev->spoiled.code) {
		*err = ev->spoiled;
		return -err->code;
	}
	if (ev->sealed)
		return pb_fail(err, EROFS, "the evidence in %s is already sealed", ev->path);
	return 0;
}

int writer_result(struct evidence *ev, int ret, struct pb_error *err)
{
	if (ret && !ev->spoiled.code && !ev->sealed) {
		pb_context(err, "evidence %s", ev->path);
		ev->spoiled = *err;
	}
	return ret;
}

int writer_create_file(struct evidence *ev, const char *name, struct pb_error *err)
{
	int fd = openat(ev->folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);

	return fd < 0 ? pb_fail_errno(err, "cannot create %s", name) : fd;
}

int writer_write(struct evidence *ev, int fd, const char *name, const void *data, size_t len,
		 struct pb_error *err)
{
	ev->bytes += len;
	if (ev->bytes > EVIDENCE_MAX_BYTES)
		return pb_fail(err, EFBIG, "more than %llu bytes", EVIDENCE_MAX_BYTES);
	return io_write(fd, data, len) ? pb_fail_errno(err, "cannot write %s", name) : 0;
}

int writer_list(struct evidence *ev, const char *name, const char *hash, struct pb_error *err)
{
	if (json_object_set_new(ev->files, name, json_string(hash)))
		return pb_fail(err, ENOMEM, "out of memory");
	if (json_object_size(ev->files) > EVIDENCE_MAX_FILES)
		return pb_fail(err, EFBIG, "more than %d files", EVIDENCE_MAX_FILES);
	return 0;
}

static int check_empty(struct evidence *ev, const char *path, struct pb_error *err)
{
	DIR *dir __autoclosedir = open_listing(ev->folder, ".");

	if (dir && next_entry(dir))
		return pb_fail(err, ENOTEMPTY,
			       "the evidence folder %s is not empty; name a new one", path);
	return errno ? pb_fail_errno(err, "cannot list the evidence folder %s", path) : 0;
}

static int open_folder(struct evidence *ev, const char *path, struct pb_error *err)
{
	int ret;

	ev->made_folder = !mkdir(path, 0700);
	if (!ev->made_folder && errno != EEXIST)
		return pb_fail_errno(err, "cannot make the evidence folder %s", path);
	ev->path = realpath(path, NULL);
	if (ev->path)
		ev->folder = open(ev->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (ev->folder < 0)
		return pb_fail_errno(err, "cannot open the evidence folder %s", path);
	ret = check_empty(ev, path, err);
	if (ret)
		return ret;
	/* Of two sessions that found the folder empty, only one gets past this. */
	ev->log = writer_create_file(ev, EVIDENCE_EVENTS, err);
	return ev->log < 0 ? pb_context(err, "evidence %s", path) : 0;
}

int evidence_create(const char *path, struct evidence **out, struct pb_error *err)
{
	struct evidence *ev = calloc(1, sizeof(*ev));
	int ret;

	*out = NULL;
	if (!ev)
		return pb_fail(err, ENOMEM, "out of memory");
	ev->folder = -1;
	ev->log = -1;
	ev->blobs = -1;
	memcpy(ev->prev, EVIDENCE_NO_PREV, sizeof(ev->prev));
	ev->files = json_object();

	ret = ev->files ? open_folder(ev, path, err) : pb_fail(err, ENOMEM, "out of memory");
	if (ret)
		evidence_discard(ev);
	else
		*out = ev;
	return ret;
}

/* A write that fails is taken back to the last whole line, so that the log can still be read. */
static int write_log(struct evidence *ev, const char *data, size_t len, struct pb_error *err)
{
	int ret = writer_write(ev, ev->log, EVIDENCE_EVENTS, data, len, err);
	off_t end = lseek(ev->log, 0, SEEK_CUR);
	const char *last = NULL;

	digest_add(&ev->log_digest, data, len);
	if (end > ev->log_written)
		last = memrchr(data, '\n', (size_t)(end - ev->log_written));
	if (last)
		ev->log_whole = ev->log_written + (last + 1 - data);
	ev->log_written = end;
	if (ret && ftruncate(ev->log, ev->log_whole))
		return pb_context(err, "the last event is torn");
	return ret;
}

static int flush(struct evidence *ev, struct pb_error *err)
{
	size_t len = ev->buffered;

	ev->buffered = 0;
	return len ? write_log(ev, ev->buffer, len, err) : 0;
}

void evidence_close(struct evidence *ev)
{
	struct pb_error ignored;

	if (!ev)
		return;
	flush(ev, &ignored);
	writer_drop_blobs(ev);
	pb_close_p(&ev->blobs);
	pb_close_p(&ev->log);
	pb_close_p(&ev->folder);
	digest_release(&ev->log_digest);
	jcs_text_release(&ev->line);
	json_decref(ev->files);
	free(ev->path);
	free(ev);
}

void evidence_discard(struct evidence *ev)
{
	const char *name;
	json_t *hash;

	if (!ev)
		return;
	ev->buffered = 0;
	writer_drop_blobs(ev);
	json_object_foreach(ev->files, name, hash)
		unlinkat(ev->folder, name, 0);
	if (ev->blobs >= 0)
		unlinkat(ev->folder, EVIDENCE_BLOBS, AT_REMOVEDIR);
	if (ev->log >= 0)
		unlinkat(ev->folder, EVIDENCE_EVENTS, 0);
	if (ev->made_folder && ev->path)
		rmdir(ev->path);
	evidence_close(ev);
}

static int encode_event(struct evidence *ev, const char *type, const json_t *fields,
			const struct jcs_member *more, size_t count, struct pb_error *err)
{
	char time[PB_UNIT_SIZE];
	const struct jcs_member header[] = {
		{ "prev", .text = ev->prev }, { "seq", .integer = ev->seq },
		{ "time", .text = time }, { "type", .text = type },
	};
	struct jcs_member all[EVIDENCE_MAX_MEMBERS + ARRAY_SIZE(header)];
	struct timespec now;

	if ((fields ? !json_is_object(fields) : !count) || count > EVIDENCE_MAX_MEMBERS || !*type)
		return pb_fail(err, EINVAL, "its fields could not be built");
	clock_gettime(CLOCK_REALTIME, &now);
	pb_format_time(now.tv_sec * NSEC_PER_SEC + now.tv_nsec, time);
	for (size_t i = 0; i < count; i++)
		all[i] = more[i];
	memcpy(all + count, header, sizeof(header));
	return jcs_encode_with(fields, all, count + ARRAY_SIZE(header), &ev->line, err);
}

/* Flushes between lines only, so that a process that is killed leaves whole events. */
static int put_line(struct evidence *ev, const struct jcs_text *line, struct pb_error *err)
{
	int ret = 0;

	if (line->len >= sizeof(ev->buffer) - ev->buffered)
		ret = flush(ev, err);
	if (ret)
		return ret;
	if (line->len >= sizeof(ev->buffer))
		return write_log(ev, line->data, line->len, err) ?: write_log(ev, "\n", 1, err);
	memcpy(ev->buffer + ev->buffered, line->data, line->len);
	ev->buffered += line->len;
	ev->buffer[ev->buffered++] = '\n';
	return 0;
}

static int append(struct evidence *ev, const char *type, json_t *fields,
		  const struct jcs_member *more, size_t count, struct pb_error *err)
{
	int ret = encode_event(ev, type, fields, more, count, err);

	if (!ret && ev->line.len > EVIDENCE_MAX_LINE)
		ret = pb_fail(err, EMSGSIZE, "longer than %d bytes", EVIDENCE_MAX_LINE);
	if (ret)
		return pb_context(err, "cannot record the event \"%s\"", type);
	ev->seq++;
	return digest_of(ev->line.data, ev->line.len, ev->prev, err) ?:
	       put_line(ev, &ev->line, err);
}

int evidence_append_with(struct evidence *ev, const char *type, json_t *fields,
			 const struct jcs_member *more, size_t count, struct pb_error *err)
{
	int ret = writer_usable(ev, err) ?: append(ev, type, fields, more, count, err);

	json_decref(fields);
	return writer_result(ev, ret, err);
}

int evidence_append(struct evidence *ev, const char *type, json_t *fields, struct pb_error *err)
{
	return evidence_append_with(ev, type, fields, NULL, 0, err);
}

int evidence_flush(struct evidence *ev, struct pb_error *err)
{
	return writer_result(ev, writer_usable(ev, err) ?: flush(ev, err), err);
}

void evidence_room(const struct evidence *ev, uint64_t *bytes, uint64_t *files)
{
	struct statvfs fs;

	*bytes = EVIDENCE_MAX_BYTES - MIN(ev->bytes, EVIDENCE_MAX_BYTES);
	*files = EVIDENCE_MAX_FILES - MIN(json_object_size(ev->files), EVIDENCE_MAX_FILES);
	if (fstatvfs(ev->folder, &fs))
		return;
	if (fs.f_blocks)
		*bytes = MIN(*bytes, fs.f_bavail * fs.f_frsize);
	if (fs.f_files)
		*files = MIN(*files, fs.f_favail);
}

static void *next_unsynced(struct evidence *ev)
{
	return ev->last_synced ? json_object_iter_next(ev->files, ev->last_synced) :
				 json_object_iter(ev->files);
}

static int sync_all(struct evidence *ev, struct pb_error *err)
{
	for (void *next = next_unsynced(ev); next; next = next_unsynced(ev)) {
		const char *name = json_object_iter_key(next);
		int fd __autoclose = openat(ev->folder, name,
					    O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

		if (fd < 0 || fsync(fd))
			return pb_fail_errno(err, "cannot save %s", name);
		ev->last_synced = next;
	}
	if (fsync(ev->log) || (ev->blobs >= 0 && fsync(ev->blobs)) || fsync(ev->folder) ||
	    io_sync_parent(ev->path))
		return pb_fail_errno(err, "cannot save the folder");
	return 0;
}

int evidence_sync(struct evidence *ev, struct pb_error *err)
{
	return evidence_flush(ev, err) ?: writer_result(ev, sync_all(ev, err), err);
}

static int write_document(struct evidence *ev, const char *name, const json_t *doc,
			  struct pb_error *err)
{
	struct jcs_text text __cleanup(jcs_text_release) = {};
	char hash[SHA256_HEX_SIZE];
	int fd __autoclose = -1;

	if (!evidence_path_listable(name) || strchr(name, '/') || !strcmp(name, EVIDENCE_BLOBS))
		return pb_fail(err, EINVAL, "a document cannot be named %s", name);
	if (jcs_encode(doc, &text, err) || digest_of(text.data, text.len, hash, err))
		return pb_context(err, "cannot record %s", name);
	fd = writer_create_file(ev, name, err);
	if (fd < 0)
		return fd;
	return writer_list(ev, name, hash, err) ?:
	       writer_write(ev, fd, name, text.data, text.len, err);
}

int evidence_write(struct evidence *ev, const char *name, json_t *doc, struct pb_error *err)
{
	int ret = writer_usable(ev, err) ?: write_document(ev, name, doc, err);

	json_decref(doc);
	return writer_result(ev, ret, err);
}
