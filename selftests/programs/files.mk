# SPDX-License-Identifier: GPL-2.0

$(OUTPUT)/files_descriptors_test: private LDLIBS += -luring
