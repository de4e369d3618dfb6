package jsontext_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/proviso-jobs/proviso/internal/jsontext"
)

var deep = strings.Repeat("[", 300) + strings.Repeat("]", 300)

var _ = DescribeTable("A result", func(written, stored string) {
	Expect(jsontext.Payload(jsontext.Result([]byte(written)))).To(Equal(stored))
},
	Entry("that is JSON stays so", "{\"b\": 1.5, \"a\": [\"<\"]}\n", `{"a":["<"],"b":1.5}`),
	Entry("may have a BOM and CRLF", "\uFEFF{\r\n\"a\": 1\r\n}\r\n", `{"a":1}`),
	Entry("that is text loses only its last line break", " two\nlines\r\n", `" two\nlines"`),
	Entry("that is two values is text", "1 2", `"1 2"`),
	Entry("that is blank is none", " \n", `null`),
	Entry("that is not UTF-8 is repaired", "a\xffb", `"a\ufffdb"`),
	Entry("with a number that cannot be stored is text", "1e999", `"1e999"`),
	Entry("that is nested too deeply to store is text", deep, `"`+deep+`"`),
)
