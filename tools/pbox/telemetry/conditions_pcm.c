// SPDX-License-Identifier: GPL-2.0
#include <math.h>
#include <string.h>
#include <sys/file.h>
#include <sys/wait.h>

#include "evidence/evidence.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "telemetry/conditions_pcm.h"
#include "telemetry/conditions_shared.h"

#define PROGRAM		"pcm-memory"
#define UNCORE_PMU	"/sys/bus/event_source/devices/uncore_imc_0"
#define LOCK_FILE	"pcm.lock"
#define BOARD_FILE	"pcm.1"		/* the number is the format of struct board */

#define INTERVAL_USEC	1000000
#define BOARD_SAMPLES	128
#define LINE_SIZE	8192
#define COMPLAINT_SIZE	200
#define READS_MAX	32		/* in one turn of the loop */
#define MEGABYTES_MAX	1e9		/* a second; more is no reading */

/* The second line of its CSV names the columns, and the last three are the whole system's. */
#define HEADER_START	"Date,Time,"
#define HEADER_END	",Read,Write,Memory"

/* Bytes a second. */
struct sample {
	uint64_t read, written;
};

/* The latest samples, for every session.  Number N is at N % BOARD_SAMPLES. */
struct board {
	uint64_t count;
	struct sample samples[BOARD_SAMPLES];
};

/**
 * struct stream - the program's stdout or stderr
 * @pcm: whose
 * @event: reads it, and owns its descriptor; NULL once it has ended
 * @take: is given each line
 * @line: the one being read
 * @len: its length so far.  One that does not fit is dropped.
 */
struct stream {
	struct pcm *pcm;
	struct event *event;
	void (*take)(struct pcm *pcm, char *line);
	char line[LINE_SIZE];
	size_t len;
};

/**
 * struct pcm - one session's part
 * @loop: the caller's
 * @program: its path
 * @folder: the shared one; -1 once the session has stopped, or if it never began
 * @lock: held while the program is this session's child
 * @child: the program
 * @out: its samples
 * @errors: its complaints
 * @columns: how many its header has, or 0 before that
 * @complaints: its last two lines on stderr
 * @failure: why this session does not start it again, if the code is not 0
 * @board: as it was last read or written
 * @seen: how many of the board's samples have been dealt with
 * @samples: how many were this session's
 * @read: their sum
 * @written: likewise
 * @peak: the greatest of both together
 */
struct pcm {
	struct loop *loop;
	char *program;
	int folder, lock;
	struct child child;
	struct stream out, errors;
	unsigned int columns;
	char complaints[2][COMPLAINT_SIZE];
	struct pb_error failure;
	struct board board;
	uint64_t seen, samples;
	double read, written;
	uint64_t peak;
};

static void take_samples(struct pcm *pcm)
{
	const struct board *board = &pcm->board;

	if (board->count < pcm->seen)
		pcm->seen = board->count;
	if (board->count - pcm->seen > BOARD_SAMPLES)
		pcm->seen = board->count - BOARD_SAMPLES;
	for (; pcm->seen < board->count; pcm->seen++) {
		const struct sample *sample = &board->samples[pcm->seen % BOARD_SAMPLES];

		pcm->samples++;
		pcm->read += (double)sample->read;
		pcm->written += (double)sample->written;
		if (sample->read + sample->written > pcm->peak)
			pcm->peak = sample->read + sample->written;
	}
}

static unsigned int count_columns(const char *line)
{
	unsigned int columns = 1;

	while ((line = strchr(line, ','))) {
		columns++;
		line++;
	}
	return columns;
}

/* Cuts the last column off @line.  PCM's megabyte is a million bytes. */
static bool cut_rate(char *line, uint64_t *bytes)
{
	char *comma = strrchr(line, ','), *end;
	double megabytes;

	if (!comma)
		return false;
	*comma = '\0';
	megabytes = strtod(comma + 1, &end);
	if (end == comma + 1 || *end || isnan(megabytes) || megabytes < 0 ||
	    megabytes > MEGABYTES_MAX)
		return false;
	*bytes = llround(megabytes * 1e6);
	return true;
}

/* It prints notices among its rows too. */
static void take_row(struct pcm *pcm, char *line)
{
	const char *end = strstr(line, HEADER_END);
	struct sample sample;
	struct pb_error err;
	uint64_t both;

	if (!strncmp(line, HEADER_START, strlen(HEADER_START))) {
		pcm->columns = end && !end[strlen(HEADER_END)] ? count_columns(line) : 0;
		return;
	}
	if (count_columns(line) != pcm->columns || !cut_rate(line, &both) ||
	    !cut_rate(line, &sample.written) || !cut_rate(line, &sample.read))
		return;
	pcm->board.samples[pcm->board.count++ % BOARD_SAMPLES] = sample;
	take_samples(pcm);
	/* Other sessions then count fewer samples, which they state. */
	shared_write(pcm->folder, BOARD_FILE, &pcm->board, sizeof(pcm->board), &err);
}

/* On its way out it reports its clean-up, which is not why it went. */
static void take_complaint(struct pcm *pcm, char *line)
{
	static const char *const farewells[] = {
		"Cleaning up", " Closed ", " Zeroed ", " Freeing ",
	};

	for (size_t i = 0; i < ARRAY_SIZE(farewells); i++) {
		if (!strncmp(line, farewells[i], strlen(farewells[i])))
			return;
	}
	if (!*line)
		return;
	memcpy(pcm->complaints[0], pcm->complaints[1], COMPLAINT_SIZE);
	snprintf(pcm->complaints[1], COMPLAINT_SIZE, "; %s", line);
}

static void close_stream(struct stream *stream)
{
	int fd = stream->event ? event_get_fd(stream->event) : -1;

	event_drop(&stream->event);
	close_fd(&fd);
}

static void take_bytes(struct stream *stream, const char *bytes, size_t len)
{
	for (size_t i = 0; i < len; i++) {
		if (bytes[i] != '\n') {
			if (stream->len < LINE_SIZE)
				stream->line[stream->len++] = bytes[i];
			continue;
		}
		if (stream->len < LINE_SIZE) {
			stream->line[stream->len] = '\0';
			stream->take(stream->pcm, stream->line);
		}
		stream->len = 0;
	}
}

static void read_stream(struct stream *stream)
{
	char bytes[4096];

	for (int i = 0; i < READS_MAX && stream->event; i++) {
		ssize_t got = read(event_get_fd(stream->event), bytes, sizeof(bytes));

		if (got < 0)
			return;
		take_bytes(stream, bytes, got);
		if (!got)
			close_stream(stream);
	}
}

static void on_stream(evutil_socket_t fd, short what, void *stream)
{
	read_stream(stream);
}

/* Returns the end for the program. */
static int open_stream(struct pcm *pcm, struct stream *stream,
		       void (*take)(struct pcm *pcm, char *line))
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return pb_fail_errno(&pcm->failure, "cannot make a pipe");
	fcntl(ends[0], F_SETFL, O_NONBLOCK);
	stream->pcm = pcm;
	stream->take = take;
	stream->len = 0;
	stream->event = must(event_new(pcm->loop->base, ends[0], EV_READ | EV_PERSIST, on_stream,
				       stream));
	event_add(stream->event, NULL);
	return ends[1];
}

/* Once the program has gone. */
static void hand_over(struct pcm *pcm)
{
	read_stream(&pcm->out);
	read_stream(&pcm->errors);
	close_stream(&pcm->out);
	close_stream(&pcm->errors);
	flock(pcm->lock, LOCK_UN);
}

static void on_end(struct child *child)
{
	struct pcm *pcm = container_of(child, struct pcm, child);

	hand_over(pcm);
	if (WIFSIGNALED(child->status))
		pb_fail(&pcm->failure, ECHILD, PROGRAM " was killed by signal %d",
			WTERMSIG(child->status));
	else
		pb_fail(&pcm->failure, ECHILD, PROGRAM " exited with %d%s%s",
			WEXITSTATUS(child->status), pcm->complaints[0], pcm->complaints[1]);
}

/*
 * Through perf, the kernel gives the counters back however the program ends.  The other two
 * settings keep it from changing the host's cache monitors and its watchdog.
 */
static int launch(struct pcm *pcm)
{
	const char *const argv[] = {
		"/usr/bin/env", "PCM_USE_UNCORE_PERF=1", "PCM_NO_RDT=1", "PCM_KEEP_NMI_WATCHDOG=1",
		pcm->program, "1", "-csv", "-nc", "-f", NULL,
	};
	int out __autoclose = open_stream(pcm, &pcm->out, take_row);
	int errors __autoclose = open_stream(pcm, &pcm->errors, take_complaint);
	const int fds[] = { -1, out, errors };

	if (out < 0 || errors < 0)
		return -pcm->failure.code;
	pcm->child.ended = on_end;
	pcm->child.shielded = true;
	return loop_spawn(pcm->loop, &pcm->child, argv, fds, ARRAY_SIZE(fds), &pcm->failure);
}

static void read_board(struct pcm *pcm)
{
	shared_read(pcm->folder, BOARD_FILE, &pcm->board, sizeof(pcm->board));
	take_samples(pcm);
}

bool pcm_active(const struct pcm *pcm)
{
	return pcm->folder >= 0;
}

void pcm_poll(struct pcm *pcm)
{
	bool ours;

	if (!pcm_active(pcm) || pcm->child.running)
		return;
	ours = !pcm->failure.code && !flock(pcm->lock, LOCK_EX | LOCK_NB);
	read_board(pcm);
	if (ours && launch(pcm))
		hand_over(pcm);
}

static int prepare(struct pcm *pcm, const char *root, const char *shared, struct pb_error *err)
{
	char *pmu __autofree = xasprintf("%s" UNCORE_PMU, root);

	/* Without it PCM would write to the hardware behind the kernel's back. */
	if (access(pmu, F_OK))
		return pb_fail(err, ENODEV, "Intel PCM needs an Intel server with %s", UNCORE_PMU);
	pcm->program = find_program(PROGRAM);
	if (!pcm->program)
		return pb_fail(err, ENOENT, PROGRAM " is not installed; install pcm");
	pcm->folder = shared_open(shared, err);
	if (pcm->folder < 0)
		return pcm->folder;
	pcm->lock = shared_lock_file(pcm->folder, LOCK_FILE, err);
	return pcm->lock < 0 ? pcm->lock : 0;
}

struct pcm *pcm_start(struct loop *loop, const char *root, const char *shared)
{
	struct pcm *pcm = xnew(struct pcm);

	pcm->loop = loop;
	pcm->folder = -1;
	pcm->lock = -1;
	if (prepare(pcm, root, shared, &pcm->failure)) {
		close_fd(&pcm->folder);
		return pcm;
	}
	/* Those that are there were taken before this session. */
	shared_read(pcm->folder, BOARD_FILE, &pcm->board, sizeof(pcm->board));
	pcm->seen = pcm->board.count;
	pcm_poll(pcm);
	return pcm;
}

void pcm_stop(struct pcm *pcm)
{
	if (pcm->child.running) {
		kill(pcm->child.pid, SIGKILL);
		waitpid(pcm->child.pid, NULL, 0);
		loop_unwatch(&pcm->child);
		hand_over(pcm);
	} else if (pcm_active(pcm)) {
		read_board(pcm);
	}
	close_fd(&pcm->lock);
	close_fd(&pcm->folder);
}

json_t *pcm_describe(const struct pcm *pcm)
{
	const char *failure = pcm->failure.code ? pcm->failure.text : NULL;
	double samples = (double)pcm->samples;

	if (!pcm->samples)
		return evidence_unavailable("%s", failure ?: PROGRAM " gave no sample in time");
	return json_pack("{ss,sb,si,sI,sI,sI,sI,so*}", "source", PROGRAM, "shared", true,
			 "interval_usec", INTERVAL_USEC, "samples", (json_int_t)pcm->samples,
			 "read_bytes_per_second", (json_int_t)llround(pcm->read / samples),
			 "written_bytes_per_second", (json_int_t)llround(pcm->written / samples),
			 "peak_bytes_per_second", (json_int_t)pcm->peak,
			 "error", failure ? evidence_text(failure, strlen(failure)) : NULL);
}

void pcm_free(struct pcm *pcm)
{
	if (!pcm)
		return;
	pcm_stop(pcm);
	free(pcm->program);
	free(pcm);
}
