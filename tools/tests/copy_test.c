// SPDX-License-Identifier: GPL-2.0
/* The two ends of a copy and its record, with the folder "box" for a sandbox's root. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "copy/ledger.h"
#include "copy/side.h"
#include "evidence_fixture.h"
#include "session/alloc.h"
#include "session/fs.h"

#define RACE_ROUNDS	40
#define HOLE		(1LL << 30)

/* What the next copies are given beside their paths. */
static struct side options;
static struct ledger *ledger;
static struct pb_error err;

static int enter(void **state)
{
	options = (struct side){ SIDE_INIT, .max_size = COPY_SIZE_DEFAULT };
	ledger = NULL;
	umask(022);
	return folder_enter(state) ?: mkdir("box", 0755);
}

#define copy_test(fn)	cmocka_unit_test_setup_teardown(fn, enter, folder_leave)

/* A path that starts with a slash is in "box". */
static pid_t start_side(int (*run)(const struct side *, struct pb_error *), const char *path,
			int *link)
{
	struct side side = options;
	int ends[2];
	pid_t pid;

	assert_return_code(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), errno);
	pid = fork();
	assert_return_code(pid, errno);
	if (pid) {
		close(ends[1]);
		*link = ends[0];
		return pid;
	}

	side.link = dup2(ends[1], STDERR_FILENO + 1);
	closefrom(side.link + 1);
	side.path = path;
	if (*path == '/')
		side.root = open("box", O_PATH);
	if (*path == '-')
		side.stream = open("stream", O_RDWR | O_CREAT, 0644);
	_exit(run(&side, &err) ? 1 : 0);
}

static int failure_in(const struct copy_packet *packet)
{
	if (packet->header.type != COPY_FAILED)
		return 0;
	return pb_fail(&err, packet->header.mode, "%s", packet->data);
}

static void expect_exit(pid_t pid)
{
	int status;

	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_true(WIFEXITED(status));
}

/* Stands between the ends, as the Supervisor does. */
static int copy(const char *source, const char *destination)
{
	static struct copy_packet packet;
	int from = -1, to = -1, ret;
	pid_t sender = start_side(copy_send, source, &from);
	pid_t receiver = start_side(copy_receive, destination, &to);

	do {
		ret = copy_get(from, &packet, &err) ?: failure_in(&packet);
		if (!ret && ledger)
			ret = ledger_add(ledger, &packet, &err);
	} while (!ret && !copy_put(to, &packet.header, packet.data, packet.len, &err) &&
		 packet.header.type != COPY_END);
	ret = ret ?: copy_get(to, &packet, &err) ?: failure_in(&packet);

	close(from);
	close(to);
	expect_exit(sender);
	expect_exit(receiver);
	return ret;
}

#define expect_copy(from, to)			expect_ok(copy(from, to), &err)
#define expect_refusal(from, to, code, text)	expect_error(copy(from, to), &err, code, text)
#define OK(call)				assert_return_code(call, errno)

static void expect_text(const char *path, const char *text)
{
	__autofree char *got = folder_get(path, NULL);

	assert_string_equal(got, text);
}

static struct stat stat_of(const char *path)
{
	struct stat st;

	OK(lstat(path, &st));
	return st;
}

static void make_file(int dir, const char *name, uint64_t *seed)
{
	__autoclose int fd = openat(dir, name, O_WRONLY | O_CREAT,
				    0600 | (seeded_next(seed) & 0155));
	static char data[3 * COPY_CHUNK];
	off_t at = 0;

	OK(fd);
	for (int part = seeded_next(seed) % 4; part--;) {
		size_t len = seeded_next(seed) % (seeded_next(seed) & 1 ? sizeof(data) : 9);

		for (size_t i = 0; i < len; i += 61)
			data[i] = (char)seeded_next(seed);
		at += seeded_next(seed) & 1 ? seeded_next(seed) % 100000 : 0;
		assert_int_equal(pwrite(fd, data, len, at), len);
		at += len;
	}
	OK(ftruncate(fd, at + (seeded_next(seed) & 1) * 50000));
}

static void make_tree(int parent, const char *top, const char *letters, int depth, uint64_t *seed)
{
	__autoclose int dir = mkdirat(parent, top, 0700 | (seeded_next(seed) & 055)) ?:
			      openat(parent, top, O_PATH);

	OK(dir);
	for (int i = 0; i < 7; i++) {
		char name[NAME_MAX + 1] = "";
		size_t len = seeded_next(seed) % 9 ? seeded_next(seed) % 6 : NAME_MAX - 1;

		for (size_t at = 0; at < len; at++)
			name[at] = letters[seeded_next(seed) % strlen(letters)];
		name[len] = '0' + i;
		if (i == 0)
			OK(symlinkat(seeded_next(seed) & 1 ? "../../../out\n" : "/etc", dir, name));
		else if (i < 3 && depth)
			make_tree(dir, name, letters, depth - 1, seed);
		else
			make_file(dir, name, seed);
	}
}

static void expect_same(const char *a, const char *b)
{
	__autofree char *command = xasprintf("diff -r --no-dereference %1$s %2$s && "
		"for top in %1$s %2$s; do find $top -printf '%%P %%m\\0' | sort -z | cksum; done | "
		"uniq -d | grep -q .", a, b);

	assert_int_equal(system(command), 0);
}

static void any_tree_goes_in_and_comes_out(void **state)
{
	for (uint64_t round = 1; round <= 3; round++) {
		uint64_t seed = round;

		make_tree(AT_FDCWD, "tree", "a. -:\n\t\\\033\xff\xc3\xa9", 2, &seed);
		expect_copy("tree", "/");
		expect_same("tree", "box/tree");
		expect_copy("/tree", "back");
		expect_same("tree", "back");
		expect_copy("/tree/.", "back");
		expect_same("tree", "back");
		folder_remove("tree");
		folder_remove("back");
		folder_remove("box/tree");
	}
}

/* As a replay would.  @holes are the events since the last entry. */
static void rebuild(json_t *entry, const json_t *holes, const char *stream)
{
	__autofree char *path = path_join("again",
					  json_string_value(json_object_get(entry, "path")));
	const char *kind = json_string_value(json_object_get(entry, "kind"));
	mode_t mode = json_integer_value(json_object_get(entry, "mode"));
	json_int_t offset, size, at = 0;
	__autoclose int fd = -1;

	if (!strcmp(kind, "folder")) {
		OK(json_object_get(entry, "name") ? mkdir("again", mode) : mkdir(path, mode));
		return;
	}
	if (!strcmp(kind, "symlink")) {
		OK(symlink(json_string_value(json_object_get(entry, "target")), path));
		return;
	}

	assert_int_equal(json_unpack(entry, "{sI,sI}", "offset", &offset, "size", &size), 0);
	fd = open(path, O_WRONLY | O_CREAT, mode);
	for (size_t i = 0; i <= json_array_size(holes); i++) {
		json_int_t start = size, length = 0;

		json_unpack(json_array_get(holes, i), "{sI,sI}", "start", &start,
			    "length", &length);
		assert_int_equal(pwrite(fd, stream + offset, start - at, at), start - at);
		offset += start - at;
		at = start + length;
	}
	OK(ftruncate(fd, size));
}

static void the_evidence_has_the_whole_tree(void **state)
{
	struct event_base *base = event_base_new();
	struct session session = { .flush = event_new(base, -1, 0, NULL, NULL) };
	__autojson json_t *events = json_array(), *holes = json_array();
	__autofree char *log = NULL, *blob = NULL, *stream = NULL;
	struct ledger record;
	uint64_t seed = 7;
	json_t *event;
	size_t i;

	make_tree(AT_FDCWD, "tree", "a. -:\n", 2, &seed);
	expect_ok(evidence_create("evidence", &session.evidence, &err), &err);
	expect_ok(ledger_open(&record, &session, json_object(), &err), &err);
	record.max_size = COPY_SIZE_DEFAULT;
	ledger = &record;
	expect_copy("tree", "/tree");
	err.code = 0;
	json_decref(ledger_close(&record, &err));
	assert_int_equal(err.code, 0);
	log = folder_get("evidence/events.jsonl", NULL);
	expect_ok(folder_seal(session.evidence, &err), &err);
	evidence_close(session.evidence);
	event_free(session.flush);
	event_base_free(base);

	for (char *line, *rest = log; *(line = strsep(&rest, "\n"));)
		xjson_append(events, json_loads(line, 0, NULL));
	event = json_array_get(events, json_array_size(events) - 2);
	blob = path_join("evidence/blobs", json_string_value(json_object_get(event, "blob")));
	stream = folder_get(blob, NULL);

	json_array_foreach(events, i, event) {
		const char *type = json_string_value(json_object_get(event, "type"));

		if (!strcmp(type, "copy_hole"))
			json_array_append(holes, event);
		if (strcmp(type, "copy_entry") != 0)
			continue;
		rebuild(event, holes, stream);
		json_array_clear(holes);
	}
	expect_same("tree", "again");
}

static void destinations_are_as_for_cp(void **state)
{
	folder_put_text("dir/file", "text");
	expect_copy("dir/file", "/new");
	expect_text("box/new", "text");
	expect_copy("dir/", "/");
	expect_text("box/dir/file", "text");
	expect_copy("dir/.", "/");
	expect_text("box/file", "text");

	expect_refusal("missing", "/x", ENOENT, "cannot read missing");
	expect_refusal("dir/file", "/a/b", ENOENT, "--parents");
	expect_refusal("dir/file", "/a/", ENOENT, "cannot write /a/");
	expect_refusal("dir/file", "/new/x", ENOTDIR, "/new/x");
	expect_refusal("dir", "/new", ENOTDIR, "/new");
	expect_refusal("/dir", "box/dir/", EINVAL, "lies in the folder to copy");
	expect_refusal("/dir", "-", EISDIR, "is a folder");
	expect_refusal("-", "/dir", EISDIR, "/dir");

	options.parents = true;
	expect_copy("dir/file", "/a/b/c");
	expect_text("box/a/b/c", "text");
	expect_copy("/new", "x/y/");
	expect_text("x/y/new", "text");
}

static void symlinks_stay_in_the_root(void **state)
{
	__autofree char *outside = NULL;

	folder_put_text("secret", "host's");
	folder_put_text("box/secret", "sandbox's");
	folder_put_text("file", "new");
	outside = realpath("secret", NULL);
	OK(symlink("../../secret", "box/up"));
	OK(symlink(outside, "box/absolute"));
	OK(symlink("/../made", "box/dangling"));
	OK(symlink("loop", "box/loop"));

	expect_copy("/up", "got");
	expect_text("got", "sandbox's");
	expect_refusal("/absolute", "got", ENOENT, "/absolute");
	expect_refusal("file", "/absolute", ENOENT, "/absolute");
	expect_refusal("file", "/loop", ELOOP, "/loop");
	expect_copy("file", "/up");
	expect_text("box/secret", "new");
	expect_copy("file", "/dangling");
	expect_text("box/made", "new");
	expect_text("secret", "host's");
}

static void nothing_lands_outside_the_destination(void **state)
{
	folder_put_text("outside/file", "host's");
	folder_put_text("box/first/keep", "");
	OK(symlink("../outside", "box/first/dir"));
	OK(symlink("../outside/file", "box/first/link"));
	folder_put_text("box/second/dir/file", "sandbox's");
	folder_put_text("box/third/link", "sandbox's");
	folder_put_text("box/third/hard", "sandbox's");

	expect_copy("/first", "out");
	OK(link("outside/file", "out/hard"));
	expect_refusal("/second/.", "out", ENOTDIR, "out/dir");
	expect_refusal("/third/link", "out/link", ELOOP, "is a symlink");
	expect_refusal("/second/dir/file", "out/dir", ELOOP, "is a symlink");
	expect_copy("/third/.", "out");
	expect_text("out/link", "sandbox's");
	expect_text("out/hard", "sandbox's");
	expect_text("outside/file", "host's");
	assert_int_equal(folder_entries("outside"), 1);
}

static void names_that_lead_elsewhere_are_refused(void **state)
{
	static const char *const names[] = { "..", ".", "", "../x", "/x", "a/b" };
	static struct copy_packet packet;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const struct copy_header folder = { .type = COPY_FOLDER, .mode = 0755 };
		int link = -1;
		pid_t pid = start_side(copy_receive, "out", &link);

		expect_ok(copy_put(link, &folder, "", 0, &err) ?:
			  copy_put(link, &folder, names[i], strlen(names[i]), &err) ?:
			  shutdown(link, SHUT_WR) ?: copy_get(link, &packet, &err), &err);
		assert_int_equal(failure_in(&packet), -EPROTO);
		close(link);
		expect_exit(pid);
	}
	assert_int_equal(folder_entries("out"), 0);
}

static void only_plain_files_and_permissions_pass(void **state)
{
	char *secrets[2] = {};

	folder_put_text("box/dir/program", "x");
	OK(chmod("box/dir/program", 06755));
	OK(chmod("box/dir", 03555));
	expect_copy("/dir", "out");
	assert_int_equal(stat_of("out/program").st_mode, S_IFREG | 0755);
	assert_int_equal(stat_of("out").st_mode, S_IFDIR | 0555);
	OK(chmod("out", 0755) ?: chmod("box/dir", 0755));

	OK(chmod("out/program", 04750));
	OK(mkfifo("box/dir/fifo", 0666));
	expect_copy("/dir/.", "out");
	assert_int_equal(stat_of("out/program").st_mode, S_IFREG | 0750);
	assert_int_equal(folder_entries("out"), 1);
	expect_refusal("/dir/fifo", "-", EINVAL, "FIFO");
	expect_refusal("out/program", "/dir/fifo", EINVAL, "FIFO");

	OK(symlink("/proc/self/status", "status"));
	expect_refusal("status", "/", EINVAL, "the kernel's");

	folder_put_text("out/state/key", "x");
	secrets[0] = realpath("out/state", NULL);
	options.secrets = secrets;
	expect_copy("out", "/");
	assert_int_equal(folder_entries("box/out"), 1);
	expect_refusal("out/state/key", "/", EACCES, "pbox's own");
	free(secrets[0]);
}

static void holes_stay_holes_and_count(void **state)
{
	__autoclose int fd = open("box/sparse", O_WRONLY | O_CREAT, 0644);
	__autofree char *got = NULL;
	size_t len;

	assert_int_equal(pwrite(fd, "x", 1, HOLE), 1);
	OK(ftruncate(fd, 2 * HOLE));
	expect_copy("/sparse", "out");
	assert_int_equal(stat_of("out").st_size, 2 * HOLE);
	assert_in_range(stat_of("out").st_blocks, 1, 4096);
	options.max_size = 2 * HOLE - 1;
	expect_refusal("/sparse", "-", EFBIG, "--max-size");
	assert_int_equal(stat_of("stream").st_size, 0);

	OK(ftruncate(fd, 0));
	assert_int_equal(pwrite(fd, "x", 1, 100000), 1);
	OK(ftruncate(fd, 300000));
	expect_copy("/sparse", "-");
	got = folder_get("stream", &len);
	assert_int_equal(len, 300000);
	for (size_t i = 0; i < len; i++)
		assert_int_equal(got[i], i == 100000 ? 'x' : 0);
}

static void a_failed_copy_keeps_the_old_file(void **state)
{
	static const char data[3 * COPY_CHUNK];
	struct rlimit before;
	int ret;

	folder_put("stream", data, sizeof(data));
	folder_put_text("box/file", "old");
	OK(link("box/file", "twin"));
	options.max_size = sizeof(data) - 1;
	expect_refusal("-", "/file", EFBIG, "--max-size");

	options.max_size = sizeof(data);
	signal(SIGXFSZ, SIG_IGN);
	OK(getrlimit(RLIMIT_FSIZE, &before));
	OK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ COPY_CHUNK, before.rlim_max }));
	ret = copy("-", "/file");
	OK(setrlimit(RLIMIT_FSIZE, &before));
	expect_error(ret, &err, EFBIG, "cannot write /file");
	expect_text("box/file", "old");
	assert_int_equal(folder_entries("box"), 1);

	expect_copy("-", "/file");
	assert_int_equal(stat_of("twin").st_size, sizeof(data));
	folder_put_text("stream", "new");
	expect_copy("-", "/file");
	expect_text("twin", "new");
	assert_int_equal(stat_of("twin").st_size, 3);
}

static void depth_has_a_limit(void **state)
{
	char path[PATH_MAX] = "box/d";

	for (int depth = 0; depth <= COPY_DEPTH_MAX; depth++) {
		OK(mkdir(path, 0755));
		strcat(path, "/d");
	}
	expect_copy("/d", "out");
	OK(mkdir(path, 0755));
	expect_refusal("/d", "out", ENAMETOOLONG, "too deep");
}

/* Keeps exchanging @name with each of the others. */
static pid_t start_swapping(const char *name, const char *const *others)
{
	pid_t pid = fork();

	OK(pid);
	if (pid)
		return pid;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (size_t i = 0;; i = others[i + 1] ? i + 1 : 0)
		renameat2(AT_FDCWD, name, AT_FDCWD, others[i], RENAME_EXCHANGE);
}

static void races_do_not_help(void **state)
{
	static const char *const others[] = { "box/link", "box/fifo", "box/file", NULL };
	__autofree char *outside = NULL;
	pid_t swapper;

	folder_put_text("outside/secret", "host's");
	folder_put_text("box/dir/x/own", "sandbox's");
	folder_put_text("box/file", "sandbox's");
	folder_put_text("in/x/planted", "");
	outside = realpath("outside", NULL);
	OK(symlink(outside, "box/link"));
	OK(mkfifo("box/fifo", 0666));

	swapper = start_swapping("box/dir/x", others);
	for (int round = 0; round < RACE_ROUNDS; round++) {
		expect_copy("/dir", "out");
		if (!access("out/x/secret", F_OK))
			assert_true(S_ISLNK(stat_of("out/x").st_mode));
		folder_remove("out");
		if (copy("in/.", "/dir"))
			assert_int_equal(err.code, ENOTDIR);
	}
	kill(swapper, SIGKILL);
	waitpid(swapper, NULL, 0);
	assert_int_equal(folder_entries("outside"), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		copy_test(any_tree_goes_in_and_comes_out),
		copy_test(the_evidence_has_the_whole_tree),
		copy_test(destinations_are_as_for_cp),
		copy_test(symlinks_stay_in_the_root),
		copy_test(nothing_lands_outside_the_destination),
		copy_test(names_that_lead_elsewhere_are_refused),
		copy_test(only_plain_files_and_permissions_pass),
		copy_test(holes_stay_holes_and_count),
		copy_test(a_failed_copy_keeps_the_old_file),
		copy_test(depth_has_a_limit),
		copy_test(races_do_not_help),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
