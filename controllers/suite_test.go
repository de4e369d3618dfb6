package controllers_test

import (
	"context"
	"encoding/json"

	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
	"go.uber.org/zap/zapcore"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/proviso-jobs/proviso/controllers"
	"github.com/proviso-jobs/proviso/test/behaviour"
	. "github.com/proviso-jobs/proviso/test/kit"
	"github.com/proviso-jobs/proviso/test/localnode"
)

const operatorNamespace = "proviso-system"

var (
	config *rest.Config
	api    client.WithWatch
)

func TestControllers(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Controllers")
}

type credentials struct {
	Host string
	TLS  rest.TLSClientConfig
}

// One API server and one node serve all of Ginkgo's processes. Each spec has a manager of its own.
var _ = SynchronizedBeforeSuite(func() []byte {
	environment := &envtest.Environment{CRDDirectoryPaths: []string{"../config/crd/bases"}, ErrorIfCRDPathMissing: true}
	environment.ControlPlane.GetAPIServer().Configure().Set("kubelet-preferred-address-types", "InternalIP")
	admin, err := environment.Start()
	Expect(err).NotTo(HaveOccurred(), "`make test` fetches etcd and kube-apiserver")
	DeferCleanup(environment.Stop)

	ctx, stop := context.WithCancel(context.Background())
	node := &localnode.Node{API: kubernetes.NewForConfigOrDie(admin), Dir: GinkgoT().TempDir()}
	if runtime.GOOS == "linux" {
		node.Agent, err = gexec.Build("../test/localnode/agent")
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(gexec.CleanupBuildArtifacts)
	}
	wait, err := node.Start(ctx)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() {
		stop()
		wait()
	})
	Expect(NewClient(admin).Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: operatorNamespace}})).To(Succeed())

	shared, err := json.Marshal(credentials{admin.Host, admin.TLSClientConfig})
	Expect(err).NotTo(HaveOccurred())
	return shared
}, func(shared []byte) {
	var admin credentials
	Expect(json.Unmarshal(shared, &admin)).To(Succeed())
	config = &rest.Config{Host: admin.Host, TLSClientConfig: admin.TLS, QPS: -1, WarningHandlerWithContext: rest.NoWarnings{}}
	api = NewClient(config)
	SetDefaultEventuallyTimeout(30 * time.Second)
	ctrl.SetLogger(zap.New(zap.WriteTo(GinkgoWriter), zap.Level(zapcore.ErrorLevel), zap.StacktraceLevel(zapcore.PanicLevel)))
})

var _ = Describe("Behaviour", func() {
	BeforeEach(skipWorkersOffLinux)
	behaviour.Specs(runningWorld, false)
})

func skipWorkersOffLinux() {
	if runtime.GOOS != "linux" && slices.Contains(CurrentSpecReport().Labels(), "Worker") {
		Skip("the agent runs only on Linux")
	}
}

// runningWorld has its pods run as local processes.
func runningWorld() *World {
	w := NewWorld(api, localnode.NamespacePrefix)
	manage(w, &manager{clock: clock.RealClock{}})
	return w
}

// manager runs the controllers in this process, for one namespace.
type manager struct {
	namespace string
	clock     clock.WithDelayedExecution
	// intercept, unless nil, stands between the manager and the API server.
	intercept transport.WrapperFunc
	stop      func()
}

func manage(w *World, m *manager) {
	m.namespace, w.Manager = w.Namespace, m
	m.Start()
	DeferCleanup(func() { m.Stop() })
}

func (m *manager) Start() {
	options := controllers.ManagerOptions([]string{m.namespace})
	options.Metrics.BindAddress, options.Controller.SkipNameValidation, options.Controller.RecoverPanic = "0", new(true), new(false)
	own := rest.CopyConfig(config)
	own.Wrap(m.intercept)
	mgr, err := ctrl.NewManager(own, options)
	Expect(err).NotTo(HaveOccurred())

	ctx, cancel := context.WithCancel(context.Background())
	Expect(controllers.Setup(ctx, mgr, controllers.Options{Namespace: operatorNamespace, AgentImage: "proviso:test", Clock: m.clock})).To(Succeed())
	stopped := make(chan error, 1)
	go func() { stopped <- mgr.Start(ctx) }()
	m.stop = sync.OnceFunc(func() {
		cancel()
		Eventually(stopped).Should(Receive(BeNil()))
	})
}

func (m *manager) Stop() { m.stop() }
