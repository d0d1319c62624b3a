// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>

#include "image/budget.h"

uint64_t budget_for(uint64_t source_size)
{
	if (source_size > BUDGET_BYTES_MAX / BUDGET_RATIO)
		return BUDGET_BYTES_MAX;
	if (source_size < BUDGET_BYTES_MIN / BUDGET_RATIO)
		return BUDGET_BYTES_MIN;
	return source_size * BUDGET_RATIO;
}

int budget_add_bytes(const struct budget *budget, uint64_t *counter, uint64_t bytes,
		     struct pb_error *err)
{
	if (bytes > budget->max_bytes - *counter)
		return pb_fail(err, EFBIG, "it unpacks to more than %" PRIu64 " bytes; %s",
			       budget->max_bytes, "if you trust it, raise --max-size");
	*counter += bytes;
	return 0;
}

int budget_add_entry(struct budget *budget, struct pb_error *err)
{
	if (budget->entries == budget->max_entries)
		return pb_fail(err, EFBIG, "the image has more than %" PRIu64 " entries; %s",
			       budget->max_entries, "if you trust it, raise --max-entries");
	budget->entries++;
	return budget_add_bytes(budget, &budget->stored, BUDGET_ENTRY_BYTES, err);
}
