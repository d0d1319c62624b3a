// SPDX-License-Identifier: GPL-2.0

// Usage: sends_go HOST:PORT SIZE.  Sends SIZE bytes to an echo server, and
// checks what comes back.  The name is looked up by Go's own resolver.
package main

import (
	"bytes"
	"io"
	"log"
	"math/rand"
	"net"
	"os"
	"strconv"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	size, err := strconv.Atoi(os.Args[2])
	check(err)
	sent := make([]byte, size)
	rand.Read(sent)

	conn, err := net.Dial("tcp4", os.Args[1])
	check(err)
	go func() {
		_, err := conn.Write(sent)
		check(err)
		check(conn.(*net.TCPConn).CloseWrite())
	}()
	got, err := io.ReadAll(conn)
	check(err)
	if !bytes.Equal(got, sent) {
		log.Fatalf("%d bytes came back, and differ", len(got))
	}
}
