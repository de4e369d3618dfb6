package podstate_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestPodstate(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Podstate")
}
