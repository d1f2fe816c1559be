package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

const finalizer = "evenkeel.dev/teardown"

type reconciler struct {
	client.Client
	tuned                             bool
	ownImage, canaryImage, adminImage string
	metricsText, loggingText          string
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	m := &ManagedKafka{}
	if err := r.Get(ctx, request.NamespacedName, m); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	work := r.converge
	if m.DeletionTimestamp != nil {
		work = r.tearDown
	}
	err := work(ctx, m)
	if apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) {
		// The cache is behind.
		return ctrl.Result{RequeueAfter: 100 * time.Millisecond}, nil
	}
	return ctrl.Result{}, client.IgnoreNotFound(err)
}

func (r *reconciler) converge(ctx context.Context, m *ManagedKafka) error {
	if controllerutil.AddFinalizer(m, finalizer) {
		if err := r.setFinalizers(ctx, m); err != nil {
			return err
		}
	}
	key, err := r.digestKey(ctx, m)
	if err != nil {
		return err
	}
	certificate, err := r.adminCertificate(ctx, m)
	if err != nil {
		return err
	}
	login, err := r.readLogin(ctx, m)
	if err != nil {
		return err
	}
	waves, err := r.children(m, key, certificate, login)
	if err != nil {
		return err
	}
	ready := true
	for wave, children := range waves {
		if wave == operandWave && (!ready || login.authority == "") {
			return r.report(ctx, m, "KafkaNotReady", "waiting for Strimzi to make the Kafka cluster ready")
		}
		for _, child := range children {
			live, err := r.ensure(ctx, child)
			if err != nil {
				return err
			}
			ready = ready && isReady(live)
		}
	}
	if !ready {
		return r.report(ctx, m, "OperandsNotReady", "Kafka is ready; waiting for the Deployments that use it")
	}
	return r.report(ctx, m, "Ready", "")
}

func (r *reconciler) tearDown(ctx context.Context, m *ManagedKafka) error {
	if !controllerutil.ContainsFinalizer(m, finalizer) {
		return nil
	}
	waves, err := r.children(m, nil, "", login{})
	if err != nil {
		return err
	}
	for _, children := range slices.Backward(waves) {
		waiting := ""
		for _, child := range children {
			if child.GetAnnotations()[holdsData] != "" {
				continue
			}
			live := emptyLike(child)
			if err := r.Get(ctx, client.ObjectKeyFromObject(child), live); apierrors.IsNotFound(err) {
				continue
			} else if err != nil {
				return err
			}
			if waiting == "" {
				waiting = child.GetName()
			}
			// Whatever has pods stays until they are gone.
			policy := metav1.DeletePropagationBackground
			if live.GetGeneration() > 0 && child.GetAnnotations()[inBackground] == "" {
				policy = metav1.DeletePropagationForeground
			}
			if live.GetDeletionTimestamp() == nil {
				if err := r.Delete(ctx, child, client.PropagationPolicy(policy)); client.IgnoreNotFound(err) != nil {
					return err
				}
			}
		}
		if waiting != "" {
			return r.report(ctx, m, "TearingDown", "waiting for "+waiting+" to go")
		}
	}
	_, bundle, certificate := adminTLS(m)
	for _, child := range []client.Object{bundle, certificate} {
		if err := r.Delete(ctx, child); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	controllerutil.RemoveFinalizer(m, finalizer)
	return r.setFinalizers(ctx, m)
}

// ensure returns the child as it is live.
func (r *reconciler) ensure(ctx context.Context, want client.Object) (client.Object, error) {
	if !r.tuned {
		return want, r.apply(ctx, want)
	}
	live := emptyLike(want)
	if err := r.Get(ctx, client.ObjectKeyFromObject(want), live); apierrors.IsNotFound(err) {
		return want, r.Create(ctx, want)
	} else if err != nil || matches(want, live) {
		return live, err
	}
	want.SetResourceVersion(live.GetResourceVersion())
	return want, r.Update(ctx, want)
}

func (r *reconciler) apply(ctx context.Context, want client.Object) error {
	kind, err := r.GroupVersionKindFor(want)
	if err != nil {
		return err
	}
	want.GetObjectKind().SetGroupVersionKind(kind)
	body, err := json.Marshal(want)
	if err != nil {
		return err
	}
	return r.Patch(ctx, want, client.RawPatch(types.ApplyPatchType, body), client.FieldOwner("peer"), client.ForceOwnership)
}

func (r *reconciler) digestKey(ctx context.Context, m *ManagedKafka) ([]byte, error) {
	secret := &corev1.Secret{ObjectMeta: childMeta(m, m.Name+"-managedkafka-digest-key")}
	err := r.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	if apierrors.IsNotFound(err) {
		random := make([]byte, 32)
		rand.Read(random)
		secret.Data = map[string][]byte{"key": hex.AppendEncode(nil, random)}
		err = errors.Join(ctrl.SetControllerReference(m, secret, r.Scheme()), r.Create(ctx, secret))
	}
	return secret.Data["key"], err
}

func (r *reconciler) report(ctx context.Context, m *ManagedKafka, reason, message string) error {
	status, ready := m.Status, reason == "Ready"
	status.ObservedGeneration, status.Conditions = m.Generation, slices.Clone(status.Conditions)
	set := func(name string, holds bool) {
		condition := metav1.Condition{Type: name, Status: "False", Reason: reason, Message: message, ObservedGeneration: m.Generation}
		if holds {
			condition.Status = "True"
		}
		meta.SetStatusCondition(&status.Conditions, condition)
	}
	set("Ready", ready)
	set("Reconciling", !ready)
	set("Stalled", false)
	if ready {
		status.Capacity, status.Versions = m.Spec.Capacity, m.Spec.Versions
		status.AdminServerURI = "https://" + m.Name + "-admin-server." + m.Namespace + ".svc:8443"
	}
	changed := !reflect.DeepEqual(status, m.Status)
	if r.tuned && !changed {
		return nil
	}
	if err := r.Status().Patch(ctx, m, mergePatch(object{"status": status})); err != nil || !(ready && changed) {
		return err
	}
	return r.Create(ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: m.Namespace, GenerateName: m.Name + "-"},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: managedKafkaVersion.String(), Kind: "ManagedKafka", Namespace: m.Namespace, Name: m.Name, UID: m.UID,
		},
		Type: "Normal", Reason: "Ready", Message: "all is as the spec asks", Count: 1,
	})
}

func (r *reconciler) setFinalizers(ctx context.Context, m *ManagedKafka) error {
	return r.Patch(ctx, m, mergePatch(object{"metadata": object{"resourceVersion": m.ResourceVersion, "finalizers": m.Finalizers}}))
}

func mergePatch(patch object) client.Patch {
	return client.RawPatch(types.MergePatchType, encode(patch))
}

func emptyLike(child client.Object) client.Object {
	return reflect.New(reflect.TypeOf(child).Elem()).Interface().(client.Object)
}

func matches(want, live client.Object) bool {
	derives := equality.Semantic.DeepDerivative
	if !derives(want.GetLabels(), live.GetLabels()) || !derives(want.GetAnnotations(), live.GetAnnotations()) {
		return false
	}
	switch want := want.(type) {
	case *corev1.Secret:
		return maps.EqualFunc(want.Data, live.(*corev1.Secret).Data, bytes.Equal)
	case *corev1.ConfigMap:
		return maps.Equal(want.Data, live.(*corev1.ConfigMap).Data)
	case *corev1.Service:
		return derives(want.Spec, live.(*corev1.Service).Spec)
	case *appsv1.Deployment:
		return derives(want.Spec, live.(*appsv1.Deployment).Spec)
	// The server sorts keys, as encoding/json does.
	case *Kafka:
		return bytes.Equal(want.Spec, live.(*Kafka).Spec)
	case *KafkaNodePool:
		return bytes.Equal(want.Spec, live.(*KafkaNodePool).Spec)
	case *KafkaUser:
		return bytes.Equal(want.Spec, live.(*KafkaUser).Spec)
	}
	return false
}

func isReady(child client.Object) bool {
	switch child := child.(type) {
	case *appsv1.Deployment:
		return child.Status.ObservedGeneration == child.Generation && child.Status.AvailableReplicas > 0
	case *Kafka:
		return child.Status.ObservedGeneration == child.Generation && meta.IsStatusConditionTrue(child.Status.Conditions, "Ready")
	case *KafkaUser:
		return child.Status.ObservedGeneration == child.Generation && meta.IsStatusConditionTrue(child.Status.Conditions, "Ready")
	case *KafkaNodePool:
		return child.Status.ObservedGeneration == child.Generation
	}
	return true
}
