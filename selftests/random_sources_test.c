// SPDX-License-Identifier: GPL-2.0
/* Each way of asking the kernel for random bytes gives those that the manual says. */
#include <fcntl.h>
#include <liburing.h>
#include <pthread.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include "harness.h"
#include "clock_box.h"
#include "knob.h"
#include "lineage.h"

#define PAGE		4096
#define I386_getrandom	355
/* No multiple of ChaCha's block, so that reads begin and end inside one. */
#define PIECE		77
#define LARGE		((2 << 20) + 5)
#define UUID_LINE	37

static int device, output;

/* What follows is in a new process, whose stream the C library has taken nothing from. */
static void start_afresh(const char *arg)
{
	/* The first malloc() draws bytes. */
	char *copy = strdup(arg);
	pid_t pid = fork();

	if (pid)
		_exit(box_wait(pid));
	output = atoi(copy);
	free(copy);
}

static void emit(const void *bytes, ssize_t size)
{
	REQUIRE(size >= 0 && write(output, bytes, size) == size);
}

static long by_getrandom(void *buf)
{
	return getrandom(buf, PIECE, 0);
}

static long by_getrandom_blocking(void *buf)
{
	return getrandom(buf, PIECE, GRND_RANDOM);
}

static long by_getrandom_insecure(void *buf)
{
	return getrandom(buf, PIECE, GRND_INSECURE | GRND_NONBLOCK);
}

static long by_i386(void *buf)
{
	return call_in(ABI_I386, SYS_getrandom, I386_getrandom, (long)buf, PIECE, 0);
}

static long by_x32(void *buf)
{
	return call_in(ABI_X32, SYS_getrandom, I386_getrandom, (long)buf, PIECE, 0);
}

static long by_read(void *buf)
{
	return read(device, buf, PIECE);
}

static long by_readv(void *buf)
{
	return readv(device, (struct iovec[]){ { buf, 3 }, { buf, 0 }, { buf + 3, PIECE - 3 } }, 3);
}

static long by_splice(void *buf)
{
	int ends[2];

	REQUIRE(!pipe(ends) && splice(device, NULL, ends[1], NULL, PIECE, 0) == PIECE);
	return read(ends[0], buf, PIECE);
}

static long by_sendfile(void *buf)
{
	int ends[2];

	REQUIRE(!pipe(ends) && sendfile(ends[1], device, NULL, PIECE) == PIECE);
	return read(ends[0], buf, PIECE);
}

static long by_ring(void *buf, unsigned int setup, unsigned int flags)
{
	struct io_uring_sqe *sqe;
	struct io_uring_cqe *cqe;
	struct io_uring ring;

	REQUIRE(!io_uring_queue_init(1, &ring, setup));
	sqe = io_uring_get_sqe(&ring);
	io_uring_prep_read(sqe, device, buf, PIECE, 0);
	io_uring_sqe_set_flags(sqe, flags);
	REQUIRE(io_uring_submit(&ring) == 1 && !io_uring_wait_cqe(&ring, &cqe));
	return cqe->res;
}

static long by_uring(void *buf)
{
	return by_ring(buf, 0, 0);
}

static long by_uring_worker(void *buf)
{
	return by_ring(buf, 0, IOSQE_ASYNC);
}

static long by_uring_poller(void *buf)
{
	return by_ring(buf, IORING_SETUP_SQPOLL, 0);
}

#define WAY(name)	{ #name, by_##name }

static const struct {
	const char *name;
	long (*take)(void *buf);
} ways[] = {
	WAY(getrandom), WAY(getrandom_blocking), WAY(getrandom_insecure), WAY(i386), WAY(x32),
	WAY(read), WAY(readv), WAY(splice), WAY(sendfile), WAY(uring), WAY(uring_worker),
	WAY(uring_poller),
};

static const char *const devices[] = { "/dev/urandom", "/dev/random" };

#define NR_PIECES	(ARRAY_SIZE(devices) * ARRAY_SIZE(ways))

static void *draw_in_thread(void *buf)
{
	REQUIRE(by_getrandom(buf) == PIECE);
	return NULL;
}

INSIDE(every_way)
{
	void *buf = low_page();
	pthread_t thread;

	start_afresh(arg);
	for (size_t i = 0; i < NR_PIECES; i++) {
		device = open(devices[i / ARRAY_SIZE(ways)], O_RDWR);
		/* What is written must change nothing. */
		REQUIRE(write(device, &i, sizeof(i)) == sizeof(i));
		REQUIRE(ways[i % ARRAY_SIZE(ways)].take(buf) == PIECE);
		emit(buf, PIECE);
	}
	REQUIRE(!pthread_create(&thread, NULL, draw_in_thread, buf) && !pthread_join(thread, NULL));
	emit(buf, PIECE);
	return 0;
}

FIXTURE(sources) {
	struct box box;
	struct key key;		/* of the process that start_afresh() makes */
};

FIXTURE_SETUP(sources)
{
	ASSERT_EQ(0, start_seeded(&self->box, &test_seed));
	self->key = derive(derive(test_seed, "arrival", 1), "process", 1);
}

FIXTURE_TEARDOWN(sources)
{
	EXPECT_EQ(0, box_destroy(&self->box));
}

/* Runs an INSIDE() that must emit @size bytes.  They last until the next call. */
static const uint8_t *collect(const struct box *box, const char *name, size_t size)
{
	static uint8_t bytes[LARGE + 1];
	size_t count = 0;
	int ends[2];
	ssize_t got;
	pid_t pid;

	REQUIRE(!pipe(ends));
	pid = box_call(box, name, "%d", ends[1]);
	close(ends[1]);
	while ((got = read(ends[0], bytes + count, sizeof(bytes) - count)) > 0)
		count += got;
	close(ends[0]);
	REQUIRE(!box_wait(pid) && count == size);
	bytes[count] = 0;
	return bytes;
}

TEST_F(sources, all_are_one_stream)
{
	const uint8_t *got = collect(&self->box, "every_way", (NR_PIECES + 1) * PIECE);
	__autofree uint8_t *wanted = stream_of(self->key, NR_PIECES * PIECE);

	for (size_t i = 0; i < NR_PIECES; i++) {
		EXPECT_EQ(0, memcmp(wanted + i * PIECE, got + i * PIECE, PIECE))
			TH_LOG("%s, with %s", ways[i % ARRAY_SIZE(ways)].name,
			       devices[i / ARRAY_SIZE(ways)]);
	}
	/* The threads of io_uring were not counted. */
	EXPECT_TRUE(begins_stream(derive(self->key, "thread", 1), got + NR_PIECES * PIECE, PIECE));
}

static void on_alarm(int number)
{
}

static void set_alarms(long microseconds)
{
	struct timeval period = { 0, microseconds };

	REQUIRE(!setitimer(ITIMER_REAL, &(struct itimerval){ period, period }, NULL));
}

INSIDE(under_signals)
{
	static uint8_t bytes[LARGE];
	unsigned int reads = 0;
	ssize_t got;

	start_afresh(arg);
	signal(SIGALRM, on_alarm);
	set_alarms(1000);
	for (size_t count = 0; count < LARGE; count += got, reads++) {
		got = getrandom(bytes + count, LARGE - count, 0);
		REQUIRE(got >= PAGE || count + got == LARGE);
	}
	set_alarms(0);
	REQUIRE(reads > 1);
	emit(bytes, LARGE);
	return 0;
}

TEST_F(sources, a_large_read_is_the_same_however_signals_cut_it)
{
	EXPECT_TRUE(begins_stream(self->key, collect(&self->box, "under_signals", LARGE), LARGE));
}

INSIDE(bad_reads)
{
	uint8_t *page = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			     -1, 0);
	ssize_t got;

	start_afresh(arg);
	REQUIRE(!mprotect(page + PAGE, PAGE, PROT_NONE));
	REQUIRE(getrandom(page, 0, 0) == 0);
	REQUIRE(getrandom(page, PIECE, 0x100) < 0 && errno == EINVAL);
	REQUIRE(getrandom(page + PAGE, PIECE, 0) < 0 && errno == EFAULT);

	got = getrandom(page + PAGE - 200, PAGE, 0);
	REQUIRE(got > 0 && got <= 200);
	emit(page + PAGE - 200, got);
	emit(page, getrandom(page, PAGE - got, 0));
	return 0;
}

TEST_F(sources, a_read_uses_up_only_what_it_returns)
{
	EXPECT_TRUE(begins_stream(self->key, collect(&self->box, "bad_reads", PAGE), PAGE));
}

static void emit_file(const char *name, size_t at_a_time)
{
	__autoclose int folder = open("/proc/sys/kernel/random", O_PATH);
	__autoclose int fd = openat(folder, name, O_RDONLY);
	char text[PAGE];
	ssize_t got;

	while ((got = read(fd, text, at_a_time)))
		emit(text, got);
}

INSIDE(uuids)
{
	start_afresh(arg);
	emit_file("boot_id", PAGE);
	emit_file("uuid", PAGE);
	emit_file("uuid", 1);
	emit_file("boot_id", 5);
	return 0;
}

static void add_uuid(char *text, struct key key)
{
	key.bytes[6] = 0x40 + key.bytes[6] % 16;
	key.bytes[8] = 0x80 + key.bytes[8] % 64;
	text += strlen(text);
	for (int i = 0; i < 16; i++)
		text += sprintf(text, i >= 4 && i <= 10 && i % 2 == 0 ? "-%02x" : "%02x", key.bytes[i]);
	strcpy(text, "\n");
}

TEST_F(sources, uuids)
{
	char wanted[4 * UUID_LINE + 1] = "", hosts[2 * UUID_LINE];

	add_uuid(wanted, derive(test_seed, "boot_id", 0));
	add_uuid(wanted, derive(self->key, "uuid", 1));
	add_uuid(wanted, derive(self->key, "uuid", 2));
	add_uuid(wanted, derive(test_seed, "boot_id", 0));
	EXPECT_STREQ(wanted, (const char *)collect(&self->box, "uuids", 4 * UUID_LINE));
	ASSERT_EQ(0, knob_read("/proc/sys/kernel/random/boot_id", hosts, sizeof(hosts)));
	EXPECT_NE(0, memcmp(wanted, hosts, UUID_LINE - 1));
}

/* A C library that finds it there makes its bytes from a key of the host's. */
INSIDE(look_at_the_vdso)
{
	const void *vdso = (const void *)getauxval(AT_SYSINFO_EHDR);

	REQUIRE(vdso && memmem(vdso, PAGE, "clock_gettime", strlen("clock_gettime")));
	return !!memmem(vdso, PAGE, "getrandom", strlen("getrandom"));
}

TEST_F(sources, the_vdso_has_no_getrandom)
{
	EXPECT_EQ(0, box_wait(box_call(&self->box, "look_at_the_vdso", "-")));
}

TEST_HARNESS_MAIN
