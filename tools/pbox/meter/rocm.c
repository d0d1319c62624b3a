// SPDX-License-Identifier: GPL-2.0
/* AMD's cards, through ROCm SMI.  Each reading comes with the microjoules of one step. */
#include <inttypes.h>
#include <rocm_smi/rocm_smi.h>

#include "meter/card.h"
#include "session/pci.h"

#define TEXT_SIZE	256

static struct {
	CARD_FUNCTION(rsmi_init);
	CARD_FUNCTION(rsmi_status_string);
	CARD_FUNCTION(rsmi_version_str_get);
	CARD_FUNCTION(rsmi_num_monitor_devices);
	CARD_FUNCTION(rsmi_dev_name_get);
	CARD_FUNCTION(rsmi_dev_unique_id_get);
	CARD_FUNCTION(rsmi_dev_pci_id_get);
	CARD_FUNCTION(rsmi_dev_drm_render_minor_get);
	CARD_FUNCTION(rsmi_dev_energy_count_get);
	CARD_FUNCTION(rsmi_compute_process_info_get);
	CARD_FUNCTION(rsmi_compute_process_gpus_get);
} rocm;

static int check(rsmi_status_t status, struct pb_error *err)
{
	const char *text;

	if (!status)
		return 0;
	if (rocm.rsmi_status_string(status, &text))
		return pb_fail(err, EIO, "ROCm SMI: error %u", status);
	return pb_fail(err, EIO, "ROCm SMI: %s", text);
}

static int read_energy(struct meter *meter, uint64_t *raw, struct pb_error *err)
{
	uint64_t timestamp;
	float unit_uj = 0;

	if (check(rocm.rsmi_dev_energy_count_get(meter->index, raw, &unit_uj, &timestamp), err))
		return -err->code;
	if (!(unit_uj > 0))
		return pb_fail(err, EBADMSG, "ROCm SMI: the counter has no unit");
	meter->unit_uj = unit_uj;
	return 0;
}

static int list_users(struct meter *meter, pid_t *pids, unsigned int *count, struct pb_error *err)
{
	rsmi_process_info_t users[CARD_USERS_MAX];
	uint32_t found = CARD_USERS_MAX;

	*count = 0;
	if (check(rocm.rsmi_compute_process_info_get(users, &found), err))
		return -err->code;
	for (uint32_t i = 0; i < found && i < CARD_USERS_MAX; i++) {
		uint32_t cards[METERS_MAX], used = METERS_MAX;
		/* A process whose cards are not known may be on this one. */
		bool here = rocm.rsmi_compute_process_gpus_get(users[i].process_id, cards, &used);

		for (uint32_t j = 0; !here && j < used && j < METERS_MAX; j++)
			here = cards[j] == meter->index;
		if (here)
			pids[(*count)++] = (pid_t)users[i].process_id;
	}
	return 0;
}

static const struct meter_source source = { "rocm_smi", read_energy, list_users };

static int bind_all(void *library, struct pb_error *err)
{
	const char *missing = NULL;

	CARD_BIND(rocm, rsmi_init);
	CARD_BIND(rocm, rsmi_status_string);
	CARD_BIND(rocm, rsmi_version_str_get);
	CARD_BIND(rocm, rsmi_num_monitor_devices);
	CARD_BIND(rocm, rsmi_dev_name_get);
	CARD_BIND(rocm, rsmi_dev_unique_id_get);
	CARD_BIND(rocm, rsmi_dev_pci_id_get);
	CARD_BIND(rocm, rsmi_dev_drm_render_minor_get);
	CARD_BIND(rocm, rsmi_dev_energy_count_get);
	CARD_BIND(rocm, rsmi_compute_process_info_get);
	CARD_BIND(rocm, rsmi_compute_process_gpus_get);
	return missing ? pb_fail(err, ELIBBAD, "ROCm SMI lacks %s; install a newer one", missing) : 0;
}

static json_t *address_of(uint32_t index)
{
	uint64_t id;

	if (rocm.rsmi_dev_pci_id_get(index, &id))
		return NULL;
	return json_sprintf(PCI_ADDRESS_FORMAT, (unsigned int)(id >> 32), (unsigned int)id >> 8 & 0xff,
			    (unsigned int)id >> 3 & 0x1f, (unsigned int)id & 7);
}

static void add_card(struct meters *cards, uint32_t index)
{
	char model[TEXT_SIZE] = "", uuid[TEXT_SIZE] = "", driver[TEXT_SIZE] = "";
	json_t *nodes = NULL, *access;
	uint32_t minor;
	uint64_t id;

	if (rocm.rsmi_dev_name_get(index, model, sizeof(model) - 1))
		*model = '\0';
	if (rocm.rsmi_version_str_get(RSMI_SW_COMP_DRIVER, driver, sizeof(driver) - 1))
		*driver = '\0';
	/* The runtime's form.  It numbers the cards in an order of its own. */
	if (!rocm.rsmi_dev_unique_id_get(index, &id) && id)
		snprintf(uuid, sizeof(uuid), "GPU-%016" PRIx64, id);
	if (!rocm.rsmi_dev_drm_render_minor_get(index, &minor))
		nodes = json_pack("[os]", json_sprintf("/dev/dri/renderD%u", minor), "/dev/kfd");
	access = json_pack("{so*,ss,ss*,so*}", "nodes", nodes, "variable", "ROCR_VISIBLE_DEVICES",
			   "value", *uuid ? uuid : NULL, "address", address_of(index));
	meters_add(cards, &(struct meter) {
		.source = &source,
		.kind = METER_GPU,
		.index = index,
		/* In the first form of the driver's table of metrics, it has 32 bits. */
		.range = 1ULL << 32,
		.card = card_describe("amd", model, uuid, driver, access),
	});
}

int rocm_find(struct meters *cards, struct pb_error *err)
{
	void *library = card_library((const char *[]) {
		"librocm_smi64.so.1", "librocm_smi64.so.7", "librocm_smi64.so.6",
		"librocm_smi64.so.5", "/opt/rocm/lib/librocm_smi64.so", NULL
	});
	rsmi_status_t status;
	uint32_t count = 0;
	int ret;

	if (!library)
		return 0;
	if (bind_all(library, err))
		return -err->code;
	status = rocm.rsmi_init(0);
	if (status == RSMI_STATUS_INIT_ERROR)
		return 0;
	ret = check(status, err) ?: check(rocm.rsmi_num_monitor_devices(&count), err);
	for (uint32_t i = 0; !ret && i < count && i < METERS_MAX; i++)
		add_card(cards, i);
	return ret;
}
