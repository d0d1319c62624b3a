// SPDX-License-Identifier: GPL-2.0
#include <pthread.h>
#include <sched.h>
#include <sys/param.h>

#include "evidence/lookahead.h"

/* They keep up with the caller, which reads and hashes the file. */
#define THREADS_MAX	3
#define SLOTS		8

struct slot {
	struct chain_piece piece;
	bool done;
};

/**
 * struct lookahead - a ring of pieces, each of which is added, taken, done and then joined
 * @chain: the caller's alone
 * @lock: guards @added, @taken, @stopping and each slot's @done
 * @work: a piece was added, or @stopping was set
 * @progress: a piece is done
 * @added: how many pieces have been so far
 * @taken: likewise
 * @joined: likewise; the caller's alone
 * @stopping: the threads are to end
 * @threads: they touch only the slots that they have taken
 * @nr_threads: how many were started
 * @slots: the ring
 * @buffers: a piece for each slot
 */
struct lookahead {
	struct chain *chain;
	pthread_mutex_t lock;
	pthread_cond_t work, progress;
	uint64_t added, taken, joined;
	bool stopping;
	pthread_t threads[THREADS_MAX];
	int nr_threads;
	struct slot slots[SLOTS];
	char *buffers;
};

/* Under the lock.  Does the next piece if there is one, and otherwise waits for @news. */
static void work_or_wait(struct lookahead *ahead, pthread_cond_t *news)
{
	struct slot *slot = &ahead->slots[ahead->taken % SLOTS];

	if (ahead->taken == ahead->added) {
		pthread_cond_wait(news, &ahead->lock);
		return;
	}
	ahead->taken++;
	pthread_mutex_unlock(&ahead->lock);
	chain_preview(&slot->piece);
	pthread_mutex_lock(&ahead->lock);
	slot->done = true;
	pthread_cond_signal(&ahead->progress);
}

static void *thread_main(void *arg)
{
	struct lookahead *ahead = arg;

	pthread_mutex_lock(&ahead->lock);
	while (!ahead->stopping)
		work_or_wait(ahead, &ahead->work);
	pthread_mutex_unlock(&ahead->lock);
	return NULL;
}

struct lookahead *lookahead_start(struct chain *chain)
{
	struct lookahead *ahead;
	cpu_set_t cores;

	if (sched_getaffinity(0, sizeof(cores), &cores) || CPU_COUNT(&cores) < 2)
		return NULL;
	ahead = calloc(1, sizeof(*ahead));
	if (!ahead)
		return NULL;
	ahead->chain = chain;
	ahead->buffers = aligned_alloc(LOOKAHEAD_ALIGNMENT, (size_t)SLOTS * LOOKAHEAD_PIECE_SIZE);
	pthread_mutex_init(&ahead->lock, NULL);
	pthread_cond_init(&ahead->work, NULL);
	pthread_cond_init(&ahead->progress, NULL);
	while (ahead->buffers && ahead->nr_threads < MIN(CPU_COUNT(&cores) - 1, THREADS_MAX) &&
	       !pthread_create(&ahead->threads[ahead->nr_threads], NULL, thread_main, ahead))
		ahead->nr_threads++;
	if (!ahead->nr_threads)
		lookahead_stop(&ahead);
	return ahead;
}

void lookahead_stop(struct lookahead **stopped)
{
	struct lookahead *ahead = *stopped;

	if (!ahead)
		return;
	pthread_mutex_lock(&ahead->lock);
	ahead->stopping = true;
	pthread_cond_broadcast(&ahead->work);
	pthread_mutex_unlock(&ahead->lock);
	while (ahead->nr_threads)
		pthread_join(ahead->threads[--ahead->nr_threads], NULL);
	pthread_cond_destroy(&ahead->progress);
	pthread_cond_destroy(&ahead->work);
	pthread_mutex_destroy(&ahead->lock);
	free(ahead->buffers);
	free(ahead);
	*stopped = NULL;
}

static int join_oldest(struct lookahead *ahead, struct pb_error *err)
{
	struct slot *slot = &ahead->slots[ahead->joined++ % SLOTS];

	pthread_mutex_lock(&ahead->lock);
	while (!slot->done)
		work_or_wait(ahead, &ahead->progress);
	pthread_mutex_unlock(&ahead->lock);
	return chain_add_previewed(ahead->chain, &slot->piece, err);
}

char *lookahead_buffer(struct lookahead *ahead)
{
	return ahead->buffers + ahead->added % SLOTS * LOOKAHEAD_PIECE_SIZE;
}

int lookahead_add(struct lookahead *ahead, size_t len, struct pb_error *err)
{
	struct slot *slot = &ahead->slots[ahead->added % SLOTS];

	slot->piece = (struct chain_piece){
		.data = lookahead_buffer(ahead),
		.len = len,
		.wanted = ahead->chain->wanted,
	};
	pthread_mutex_lock(&ahead->lock);
	slot->done = false;
	ahead->added++;
	pthread_mutex_unlock(&ahead->lock);
	pthread_cond_signal(&ahead->work);
	return ahead->added - ahead->joined == SLOTS ? join_oldest(ahead, err) : 0;
}

int lookahead_drain(struct lookahead *ahead, struct pb_error *err)
{
	int ret = 0;

	while (!ret && ahead->joined < ahead->added)
		ret = join_oldest(ahead, err);
	return ret;
}
