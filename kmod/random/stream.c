// SPDX-License-Identifier: GPL-2.0
/* Keys, and the bytes that come from them. */
#include <crypto/blake2s.h>
#include <crypto/chacha.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uio.h>

#include "internal.h"

/* Where ChaCha's state has its key, and the halves of its 64-bit count of blocks. */
enum { STATE_KEY = 4, STATE_BLOCK_LOW = 12, STATE_BLOCK_HIGH };

static_assert(PBOX_SEED_SIZE == BLAKE2S_KEY_SIZE && PBOX_SEED_SIZE == CHACHA_KEY_SIZE);

struct pbox_random *pbox_random_create(const u8 *seed)
{
	struct pbox_random *random = kzalloc(sizeof(*random), GFP_KERNEL_ACCOUNT);

	if (random)
		memcpy(random->seed.bytes, seed, sizeof(random->seed.bytes));
	return random;
}

void pbox_random_free(struct pbox_random *random)
{
	kfree_sensitive(random);
}

struct pbox_key pbox_key_derive(const struct pbox_key *from, const char *label, u64 number)
{
	__le64 suffix = cpu_to_le64(number);
	struct blake2s_state state;
	struct pbox_key key;

	blake2s_init_key(&state, sizeof(key.bytes), from->bytes, sizeof(from->bytes));
	blake2s_update(&state, (const u8 *)label, strlen(label));
	blake2s_update(&state, (const u8 *)&suffix, sizeof(suffix));
	blake2s_final(&state, key.bytes);
	return key;
}

struct pbox_stream *pbox_stream_new(u64 sandbox, const struct pbox_key *key)
{
	struct pbox_stream *stream = kzalloc(sizeof(*stream), GFP_KERNEL_ACCOUNT);

	if (stream) {
		refcount_set(&stream->refs, 1);
		stream->sandbox = sandbox;
		stream->key = *key;
	}
	return stream;
}

void pbox_stream_put(struct pbox_stream *stream)
{
	if (refcount_dec_and_test(&stream->refs))
		kfree_sensitive(stream);
}

/* Returns how many bytes were copied before a fault or a signal. */
static size_t copy_from(const struct pbox_stream *stream, u64 start, struct iov_iter *iter)
{
	struct pbox_key key = pbox_key_derive(&stream->key, "bytes", 0);
	u32 state[CHACHA_STATE_WORDS] = {};
	u8 block[CHACHA_BLOCK_SIZE];
	u64 at = start;

	chacha_init_consts(state);
	memcpy(&state[STATE_KEY], key.bytes, sizeof(key.bytes));

	while (iov_iter_count(iter)) {
		size_t skip = at % sizeof(block), size = sizeof(block) - skip, copied;

		state[STATE_BLOCK_LOW] = lower_32_bits(at / sizeof(block));
		state[STATE_BLOCK_HIGH] = upper_32_bits(at / sizeof(block));
		chacha20_block(state, block);
		copied = copy_to_iter(block + skip, size, iter);
		at += copied;
		if (copied < size)
			break;

		/* Programs rely on it that no signal cuts a small read short. */
		if (at % PAGE_SIZE == 0 && at - start >= PAGE_SIZE) {
			if (signal_pending(current))
				break;
			cond_resched();
		}
	}
	return at - start;
}

/*
 * What is set aside and not copied is given back, so that the bytes are the same
 * however signals and full pipes divide the reads.  If an io_uring thread has
 * begun a read meanwhile, it is skipped instead.
 */
ssize_t pbox_stream_read(struct pbox_stream *stream, struct iov_iter *iter)
{
	size_t wanted = iov_iter_count(iter), copied;
	u64 start;

	if (!wanted)
		return 0;

	start = atomic64_fetch_add(wanted, &stream->offset);
	copied = copy_from(stream, start, iter);
	if (copied < wanted)
		atomic64_cmpxchg(&stream->offset, start + wanted, start + copied);
	return copied ?: -EFAULT;
}
