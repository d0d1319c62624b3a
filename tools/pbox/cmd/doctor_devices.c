// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <string.h>

#include "cmd/doctor_devices.h"
#include "evidence/key_device.h"
#include "evidence/key_uri.h"
#include "meter/card.h"

/* A meter counts only if it can be read now. */
static int name_meters(struct meters *meters, struct pb_error *err)
{
	char names[sizeof(err->text)] = "";

	for (unsigned int i = 0; i < meters->count; i++) {
		struct meter *meter = &meters->all[i];
		const char *model = json_string_value(json_object_get(meter->card, "model"));
		const char *name = meter->card ? model ?: meter->source->name : meter->name;
		size_t used = strlen(names);
		uint64_t raw;

		if (meter->source->read(meter, &raw, err))
			return pb_context(err, "%s", name);
		snprintf(names + used, sizeof(names) - used, "%s%s", i ? ", " : "", name);
	}
	memcpy(err->text, names, sizeof(names));
	return 0;
}

int check_energy(const char *name, struct pb_error *err)
{
	__cleanup(meters_free) struct meters meters = {};

	meters_find_cpu(&meters, "/sys");
	if (!meters.count)
		return pb_fail(err, ENODEV, "%s; without --gpu, evidence will have no energy",
			       meters.no_cpu);
	return name_meters(&meters, err);
}

/* ROCm SMI complains on stderr of a host that has no card. */
static int list_cards_quietly(struct meters *cards, struct pb_error *err)
{
	__autoclose int saved = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	__autoclose int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
	bool quiet = saved >= 0 && null >= 0 && dup2(null, STDERR_FILENO) >= 0;
	int ret = meters_list_cards(cards, err);

	if (quiet)
		dup2(saved, STDERR_FILENO);
	return ret;
}

int check_cards(const char *name, struct pb_error *err)
{
	__cleanup(meters_free) struct meters cards = {};

	if (list_cards_quietly(&cards, err))
		return -err->code;
	if (!cards.count)
		return pb_fail(err, ENODEV, "NVML, ROCm SMI and Level Zero find no card");
	return name_meters(&cards, err);
}

static int look_for(const struct device *device, struct pb_error *err)
{
	const struct device_request request = { .task = DEVICE_LOOK, .uri = PKCS11_SCHEME };
	struct device_answer answer = {};
	int ret = device_visit(device, &request, &answer, err);

	if (!ret)
		snprintf(err->text, sizeof(err->text), "%s", answer.name);
	return ret;
}

int check_token(const char *name, struct pb_error *err)
{
	int ret = look_for(&pkcs11_device, err);

	if (ret == -ENODEV)
		return pb_fail(err, ENODEV, "p11-kit finds no token; %s",
			       "plug one in, or name its library with ?module-path= in --key");
	if (ret != -ENOTUNIQ)
		return ret;
	snprintf(err->text, sizeof(err->text), "several; choose with token= in --key");
	return 0;
}

int check_tpm(const char *name, struct pb_error *err)
{
	return look_for(&tpm_device, err);
}
