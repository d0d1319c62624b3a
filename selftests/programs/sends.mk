# SPDX-License-Identifier: GPL-2.0

TEST_GEN_FILES += sends_go
TEST_FILES += programs/sends_asyncio.py programs/sends_node.js

$(OUTPUT)/sends_abi_test: LDLIBS += -luring

$(OUTPUT)/sends_go: programs/sends_go.go
	GOCACHE=$(abspath $(OUTPUT))/go-cache CGO_ENABLED=0 go build -o $@ $<
