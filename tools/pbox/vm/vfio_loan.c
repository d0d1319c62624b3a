// SPDX-License-Identifier: GPL-2.0
/* A note is written before the first change and removed after the last, and any step may repeat. */
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/ids.h"
#include "session/loop.h"
#include "session/record.h"
#include "session/turn.h"
#include "vm/vfio.h"

#define LOANS_FOLDER	RUN_FOLDER "/loans"
#define LOAN_SIZE_MAX	(64 << 10)
#define NO_OVERRIDE	"(null)"
#define CLOSE_LIMIT	(60 * NSEC_PER_SEC)
#define CLOSE_POLL_US	10000

char *loan_path(const char *group)
{
	return path_join(LOANS_FOLDER, group);
}

static json_t *state_of(const char *address)
{
	__autofree char *driver = pci_link(address, "driver");
	__autofree char *override = pci_text(address, "driver_override");

	return json_pack("{ss*,ss*}", "driver", driver, "override",
			 override && strcmp(override, NO_OVERRIDE) != 0 ? override : NULL);
}

int loan_open(const char *group, const json_t *addresses, const char *id, struct pb_error *err)
{
	__autojson json_t *note = must(json_pack("{si,ss,s{}}", "format", LOAN_FORMAT,
						 "session", id, "devices"));
	__autofree char *path = loan_path(group), *text = NULL;
	int fd = -1;

	for (size_t i = 0; i < json_array_size(addresses); i++) {
		const char *address = json_string_value(json_array_get(addresses, i));
		json_t *state = state_of(address);

		if (!state)
			return pb_fail(err, EILSEQ, "%s has a bad driver_override", address);
		xjson_set(json_object_get(note, "devices"), address, state);
	}
	text = must(json_dumps(note, JSON_COMPACT));
	if (!mkdir(LOANS_FOLDER, 0700) || errno == EEXIST)
		fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return pb_fail_errno(err, "cannot make %s", path);
	errno = ENOSPC;
	if (!flock(fd, LOCK_EX) && write(fd, text, strlen(text)) == (ssize_t)strlen(text))
		return fd;
	pb_fail_errno(err, "cannot write %s", path);
	unlink(path);
	close(fd);
	return -err->code;
}

static bool is_sound(json_t *devices)
{
	for (void *at = json_object_iter(devices); at; at = json_object_iter_next(devices, at)) {
		__autofree char *address = pci_address(json_object_iter_key(at));
		const char *driver = "", *override;

		if (!address || json_unpack(json_object_iter_value(at), "{s?s,s?s}",
					    "driver", &driver, "override", &override) ||
		    strchr(driver, '/'))
			return false;
	}
	return json_is_object(devices);
}

int loan_read(int fd, json_t **devices, char **id, struct pb_error *err)
{
	size_t len = 0;
	__autofree char *text = lseek(fd, 0, SEEK_SET) ? NULL : read_all(fd, LOAN_SIZE_MAX, &len);
	__autojson json_t *note = text ? json_loadb(text, len, 0, NULL) : NULL;
	const char *session;
	json_t *listed;

	if (!text)
		return pb_fail_errno(err, "cannot read it");
	/* Its Supervisor died before it had changed anything. */
	if (!len)
		return 0;
	if (json_integer_value(json_object_get(note, "format")) != LOAN_FORMAT ||
	    json_unpack(note, "{ss,so}", "session", &session, "devices", &listed) ||
	    !is_sound(listed))
		return pb_fail(err, EBADMSG, "it is damaged, or a newer pbox wrote it");
	*devices = json_incref(listed);
	*id = xstrdup(session);
	return 0;
}

static int give_back(const char *address, const json_t *before, struct pb_error *err)
{
	const char *override = json_string_value(json_object_get(before, "override"));
	const char *driver = json_string_value(json_object_get(before, "driver"));
	__autofree char *folder = path_join(PCI_DEVICES_FOLDER, address);
	__autofree char *bind = xasprintf(PCI_DRIVERS_FOLDER "/%s/bind", driver ?: "");
	__autoclose int device = open(folder, FOLDER_FLAGS);
	int ret = 0;

	if (device < 0)
		return errno == ENOENT ? 0 : pb_fail_errno(err, "cannot open %s", folder);
	if (strcmp(driver ?: "", VFIO_DRIVER) != 0 && pci_has_driver(address, VFIO_DRIVER) &&
	    write_file(device, "driver/unbind", address))
		return pb_fail_errno(err, "cannot take %s from " VFIO_DRIVER, address);
	/* The driver may not list the device.  One that was unloaded finds it when it is loaded. */
	if (driver && faccessat(device, "driver", F_OK, 0) && !access(bind, F_OK) &&
	    (write_file(device, "driver_override", driver) || write_file(AT_FDCWD, bind, address)))
		ret = pb_fail_errno(err, "cannot give %s back to %s", address, driver);
	if (write_file(device, "driver_override", override ?: "\n") && !ret)
		return pb_fail_errno(err, "cannot restore the driver_override of %s", address);
	return ret;
}

/* Unbinding would wait for the VMM with no limit.  The module ends that with its Supervisor. */
static int await_closed(const char *group, struct pb_error *err)
{
	uint64_t deadline = now_monotonic() + CLOSE_LIMIT;

	while (vfio_group_is_open(group)) {
		if (!time_left(deadline))
			return pb_fail(err, EBUSY, "a process still has " VFIO_NODES "/%s open",
				       group);
		usleep(CLOSE_POLL_US);
	}
	return 0;
}

int loan_settle(const char *group, int fd, struct pb_error *err)
{
	__autofree char *path = loan_path(group), *id = NULL;
	__autojson json_t *devices = NULL;
	int ret = 0;

	if (loan_read(fd, &devices, &id, err) || await_closed(group, err))
		return pb_context(err, "%s", path);
	for (void *at = json_object_iter(devices); at; at = json_object_iter_next(devices, at))
		ret = give_back(json_object_iter_key(at), json_object_iter_value(at), err) ?: ret;
	if (ret)
		return pb_context(err, "%s", path);
	return unlink(path) ? pb_fail_errno(err, "cannot remove %s", path) : 0;
}

static bool is_live(int fd)
{
	return flock(fd, LOCK_SH | LOCK_NB);
}

int loan_clear(const char *group, struct pb_error *err)
{
	__autofree char *path = loan_path(group), *id = NULL, *name = NULL;
	__autoclose int fd = open(path, O_RDONLY | O_CLOEXEC);
	__autojson json_t *devices = NULL;

	if (fd < 0)
		return errno == ENOENT ? 0 : pb_fail_errno(err, "cannot open %s", path);
	if (!is_live(fd))
		return loan_settle(group, fd, err);
	loan_read(fd, &devices, &id, err);
	name = id ? record_name_in(id) : NULL;
	return pb_fail(err, EBUSY, "session '%s' has its IOMMU group", name ?: "?");
}

/* The turn comes first, so that whoever returns finds the work of a warden finished. */
void loans_sweep(leftover_fn report, void *arg)
{
	__autoclosedir DIR *listing = opendir(LOANS_FOLDER);
	struct pb_error err;
	__autoclose int turn = listing ? turn_take(TURN_DEVICES, &err) : -1;
	struct dirent *entry;

	if (listing && turn < 0 && report)
		report("loan", "", &err, arg);
	while (turn >= 0 && (entry = next_entry(listing))) {
		__autofree char *path = loan_path(entry->d_name);
		__autoclose int fd = open(path, O_RDONLY | O_CLOEXEC);
		int ret;

		if (fd < 0 || is_live(fd))
			continue;
		ret = loan_settle(entry->d_name, fd, &err);
		if (report)
			report("loan", path, ret ? &err : NULL, arg);
	}
}
