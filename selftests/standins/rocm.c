// SPDX-License-Identifier: GPL-2.0
/* ROCm SMI.  A step is 15.25 microjoules, which a float holds exactly. */
#define VENDOR	"amd"

#include <rocm_smi/rocm_smi.h>

#include "cards.h"

rsmi_status_t rsmi_init(uint64_t flags)
{
	return start_error(RSMI_STATUS_INIT_ERROR);
}

rsmi_status_t rsmi_status_string(rsmi_status_t status, const char **text)
{
	*text = "RSMI_STATUS_NOT_SUPPORTED";
	return status == RSMI_STATUS_NOT_SUPPORTED ? RSMI_STATUS_SUCCESS : RSMI_STATUS_UNKNOWN_ERROR;
}

rsmi_status_t rsmi_version_str_get(rsmi_sw_component_t component, char *version, uint32_t size)
{
	snprintf(version, size, "999.2");
	return component == RSMI_SW_COMP_DRIVER ? RSMI_STATUS_SUCCESS : RSMI_STATUS_INVALID_ARGS;
}

rsmi_status_t rsmi_num_monitor_devices(uint32_t *count)
{
	*count = count_cards();
	return RSMI_STATUS_SUCCESS;
}

rsmi_status_t rsmi_dev_name_get(uint32_t card, char *name, size_t size)
{
	snprintf(name, size, "Stand-in A");
	return RSMI_STATUS_SUCCESS;
}

/* Only the first has one. */
rsmi_status_t rsmi_dev_unique_id_get(uint32_t card, uint64_t *id)
{
	*id = 0xabc123;
	return card ? RSMI_STATUS_NOT_SUPPORTED : RSMI_STATUS_SUCCESS;
}

rsmi_status_t rsmi_dev_pci_id_get(uint32_t card, uint64_t *id)
{
	struct address at = address_of(card);

	*id = (uint64_t)at.domain << 32 | at.bus << 8 | at.slot << 3 | at.function;
	return RSMI_STATUS_SUCCESS;
}

rsmi_status_t rsmi_dev_drm_render_minor_get(uint32_t card, uint32_t *minor)
{
	*minor = 128 + card;
	return RSMI_STATUS_SUCCESS;
}

rsmi_status_t rsmi_dev_energy_count_get(uint32_t card, uint64_t *counter, float *resolution,
					uint64_t *timestamp)
{
	*resolution = 15.25;
	*timestamp = 1;
	return read_counter(card, counter);
}

rsmi_status_t rsmi_compute_process_info_get(rsmi_process_info_t *processes, uint32_t *count)
{
	uint32_t room = *count;

	*count = 0;
	for (unsigned int card = 0; card < count_cards(); card++) {
		unsigned int pids[USERS_MAX], found = read_numbers(card, "users", pids, USERS_MAX);

		if (found > room - *count)
			return RSMI_STATUS_INSUFFICIENT_SIZE;
		while (found--)
			processes[(*count)++] = (rsmi_process_info_t){ .process_id = pids[found] };
	}
	return RSMI_STATUS_SUCCESS;
}

rsmi_status_t rsmi_compute_process_gpus_get(uint32_t pid, uint32_t *cards, uint32_t *count)
{
	*count = 0;
	for (unsigned int card = 0; card < count_cards(); card++) {
		unsigned int pids[USERS_MAX], found = read_numbers(card, "users", pids, USERS_MAX);

		while (found--) {
			if (pids[found] == pid)
				cards[(*count)++] = card;
		}
	}
	return *count ? RSMI_STATUS_SUCCESS : RSMI_STATUS_NOT_FOUND;
}
