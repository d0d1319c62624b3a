// SPDX-License-Identifier: GPL-2.0

// Usage: fetch_go URL.  Prints what Go's default client gets.
package main

import (
	"io"
	"log"
	"net/http"
	"os"
)

func main() {
	answer, err := http.Get(os.Args[1])
	if err == nil {
		_, err = io.Copy(os.Stdout, answer.Body)
	}
	if err != nil {
		log.Fatal(err)
	}
}
