// The fleet benchmark's peer: the ManagedKafka operator again, on controller-runtime.
//
// It makes the same children in the same order, with the same finalizer, status and Event, but only for the form of
// spec that the benchmark uses.
package main

import (
	"context"
	"flag"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

// The same as evenkeel's.
const concurrency = 16

func main() {
	if err := run(); err != nil {
		slog.Error("stopping", "error", err)
		os.Exit(1)
	}
}

func run() error {
	r := &reconciler{}
	flag.BoolVar(&r.tuned, "tuned", false, "filter caches and events, and compare before each write")
	flag.StringVar(&r.ownImage, "image", "", "evenkeel's own image")
	flag.StringVar(&r.canaryImage, "kafka-canary-image", "", "the canary's image")
	flag.StringVar(&r.adminImage, "kafka-admin-image", "", "the admin server's image")
	assets := flag.String("assets", "", "the folder with the text of the ConfigMaps")
	metricsAddr := flag.String("metrics-addr", "0", "where to serve /metrics")
	flag.Parse()
	ctrl.SetLogger(logr.FromSlogHandler(slog.NewJSONHandler(os.Stderr, nil)))
	for name, text := range map[string]*string{"metrics.yaml": &r.metricsText, "log4j2.properties": &r.loggingText} {
		content, err := os.ReadFile(filepath.Join(*assets, name))
		if err != nil {
			return err
		}
		*text = string(content)
	}

	config, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	config.QPS, config.UserAgent = -1, "fleet-peer"
	children := []client.Object{
		&corev1.Secret{}, &corev1.ConfigMap{}, &KafkaNodePool{}, &Kafka{}, &KafkaUser{}, &appsv1.Deployment{}, &corev1.Service{},
	}
	options := ctrl.Options{Scheme: newScheme(), Metrics: server.Options{BindAddress: *metricsAddr}}
	var parentFilters, childFilters []predicate.Predicate
	if r.tuned {
		config.DisableCompression = true
		ours := cache.ByObject{
			Label:                 labels.SelectorFromSet(labels.Set{managedBy: "evenkeel"}),
			UnsafeDisableDeepCopy: ptr.To(true),
		}
		options.Cache = cache.Options{
			DefaultTransform: cache.TransformStripManagedFields(),
			ByObject:         map[client.Object]cache.ByObject{},
		}
		for _, child := range children {
			options.Cache.ByObject[child] = ours
		}
		parentFilters = append(parentFilters, predicate.GenerationChangedPredicate{})
		childFilters = append(childFilters, predicate.Funcs{
			CreateFunc: func(event.CreateEvent) bool { return false },
			UpdateFunc: matters,
		})
	}

	manager, err := ctrl.NewManager(config, options)
	if err != nil {
		return err
	}
	r.Client = manager.GetClient()
	if r.tuned {
		r.Client = client.WithFieldValidation(r.Client, metav1.FieldValidationIgnore)
	}
	watches := ctrl.NewControllerManagedBy(manager).
		For(&ManagedKafka{}, builder.WithPredicates(parentFilters...)).
		WithOptions(controller.Options{MaxConcurrentReconciles: concurrency})
	for _, child := range children {
		watches.Watches(child, handler.EnqueueRequestsFromMapFunc(ownerOf), builder.WithPredicates(childFilters...))
	}
	if err := watches.Complete(r); err != nil {
		return err
	}
	return manager.Start(ctrl.SetupSignalHandler())
}

// matters drops changes of status that leave readiness as it was.
func matters(e event.UpdateEvent) bool {
	before, after := e.ObjectOld, e.ObjectNew
	if after.GetGeneration() == 0 {
		return before.GetResourceVersion() != after.GetResourceVersion()
	}
	return before.GetGeneration() != after.GetGeneration() || isReady(before) != isReady(after) ||
		!labels.Equals(before.GetLabels(), after.GetLabels())
}

// ownerOf reads an annotation, since children that are removed in order can have no owner reference.
func ownerOf(_ context.Context, child client.Object) []ctrl.Request {
	parts := strings.Split(child.GetAnnotations()[ownerAnnotation], "/")
	if len(parts) != 3 {
		return nil
	}
	return []ctrl.Request{{NamespacedName: types.NamespacedName{Namespace: parts[1], Name: parts[2]}}}
}
