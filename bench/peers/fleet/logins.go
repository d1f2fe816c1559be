package main

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	mechanism   = "SCRAM-SHA-512"
	scramModule = "org.apache.kafka.common.security.scram.ScramLoginModule"
)

// login is what the children take from live objects.
type login struct{ password, canaryPassword, authority string }

var entityOperator = object{
	"userOperator": object{"resources": object{"requests": object{"cpu": "100m", "memory": "256Mi"}, "limits": object{"memory": "512Mi"}}},
	"template":     object{"userOperatorContainer": object{"env": []object{{"name": "STRIMZI_IGNORED_USERS_PATTERN", "value": ".*"}}}},
}

var administratorRights = func() (rules []object) {
	for _, kind := range []string{"topic", "group", "transactionalId"} {
		rules = append(rules, object{"operations": []string{"All"}, "resource": object{"name": "*", "type": kind}})
	}
	for _, operation := range []string{"Alter", "Describe", "DescribeConfigs"} {
		rules = append(rules, object{"operations": []string{operation}, "resource": object{"type": "cluster"}})
	}
	return rules
}()

// readLogin makes up each password that does not exist yet.
func (r *reconciler) readLogin(ctx context.Context, m *ManagedKafka) (found login, err error) {
	for name, password := range map[string]*string{"scram": &found.password, "canary": &found.canaryPassword} {
		secret := passwordSecret(m, name, "")
		if err := r.Get(ctx, client.ObjectKeyFromObject(secret), secret); client.IgnoreNotFound(err) != nil {
			return found, err
		}
		if *password = string(secret.Data["password"]); *password == "" {
			random := make([]byte, 24)
			rand.Read(random)
			*password = hex.EncodeToString(random)
		}
	}
	kafka := &Kafka{}
	err = r.Get(ctx, client.ObjectKeyFromObject(m), kafka)
	for _, listener := range kafka.Status.Listeners {
		found.authority += strings.Join(listener.Certificates, "")
	}
	return found, client.IgnoreNotFound(err)
}

func passwordSecret(m *ManagedKafka, name, password string) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: childMeta(m, m.Name+"-"+name+"-password"), Data: map[string][]byte{"password": []byte(password)}}
	if name == "scram" {
		secret.Annotations[holdsData] = "true"
	}
	return secret
}

func user(m *ManagedKafka, name string, rights []object) *KafkaUser {
	meta := childMeta(m, m.Name+"-"+name+"-user")
	meta.Labels["strimzi.io/cluster"] = m.Name
	password := object{"valueFrom": object{"secretKeyRef": object{"name": m.Name + "-" + name + "-password", "key": "password"}}}
	spec := object{"authentication": object{"type": "scram-sha-512", "password": password}}
	if rights != nil {
		spec["authorization"] = object{"type": "simple", "acls": rights}
	}
	return &KafkaUser{Strimzi{ObjectMeta: meta, Spec: encode(spec)}}
}

func connection(m *ManagedKafka, login login) *corev1.Secret {
	name := m.Name + "-scram-user"
	entry := fmt.Sprintf("%s required username=%q password=%q;", scramModule, name, login.password)
	data := map[string][]byte{
		"username": []byte(name), "password": []byte(login.password),
		"security.protocol": []byte("SASL_SSL"), "sasl.mechanism": []byte(mechanism), "sasl.jaas.config": []byte(entry),
	}
	add := func(prefix, file, bootstrap, authority string) {
		data[prefix+"bootstrap.servers"], data[prefix+"ca.crt"] = []byte(bootstrap), []byte(authority)
		data[file] = fmt.Appendf(nil, "bootstrap.servers=%s\nsecurity.protocol=SASL_SSL\nsasl.mechanism=%s\nsasl.jaas.config=%s\n"+
			"ssl.truststore.type=PEM\nssl.truststore.certificates=%s\n", bootstrap, mechanism, entry, strings.ReplaceAll(authority, "\n", `\n`))
	}
	add("", "client.properties", m.Spec.Endpoint.Host+":9094", "")
	add("internal.", "internal.properties", internalBootstrap(m), login.authority)
	return &corev1.Secret{ObjectMeta: childMeta(m, m.Name+"-connection"), Data: data}
}

func internalBootstrap(m *ManagedKafka) string {
	return m.Name + "-kafka-bootstrap." + m.Namespace + ".svc:9095"
}

func (r *reconciler) ownCanary(m *ManagedKafka, brokers, rate int64) *appsv1.Deployment {
	const folder = "/etc/evenkeel/"
	ids := make([]int, brokers)
	for id := range ids {
		ids[id] = id
	}
	task := object{
		"access":   object{"accounts": []string{}, "owners": []string{}, "password": folder + "login/password", "user": m.Name + "-canary-user"},
		"external": object{"authorities": folder + "files", "bootstrap": m.Spec.Endpoint.Host + ":9094"},
		"internal": object{"authorities": folder + "cluster-ca", "bootstrap": internalBootstrap(m)},
		"brokers":  ids, "max_partitions": m.Spec.Capacity.Partitions, "replication": 3, "reserve": margin + 60*rate, "throttle": max(6*rate, 10<<20),
	}
	container := corev1.Container{
		Name: "canary", Image: r.ownImage, Args: []string{"kafka-canary", string(encode(task))},
		Ports: []corev1.ContainerPort{{Name: "metrics", ContainerPort: 8080, Protocol: "TCP"}},
		ReadinessProbe: &corev1.Probe{
			ProbeHandler:   corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/ready", Port: intstr.FromInt32(8080)}},
			TimeoutSeconds: 1, PeriodSeconds: 3, SuccessThreshold: 1, FailureThreshold: 3,
		},
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("5m"), "memory": resource.MustParse("16Mi")}},
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: ptr.To(false), ReadOnlyRootFilesystem: ptr.To(true),
			Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
	}
	pod := corev1.PodSpec{
		AutomountServiceAccountToken: ptr.To(false), EnableServiceLinks: ptr.To(false),
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: ptr.To(true), RunAsUser: ptr.To[int64](65532), FSGroup: ptr.To[int64](65532),
			FSGroupChangePolicy: ptr.To(corev1.FSGroupChangeOnRootMismatch), SeccompProfile: &corev1.SeccompProfile{Type: "RuntimeDefault"},
		},
	}
	for _, volume := range [][2]string{{"cluster-ca", "cluster-ca-cert"}, {"files", "evenkeel-canary"}, {"login", "canary-password"}} {
		source := &corev1.SecretVolumeSource{SecretName: m.Name + "-" + volume[1], DefaultMode: ptr.To[int32](0o440)}
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: volume[0], VolumeSource: corev1.VolumeSource{Secret: source}})
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: volume[0], MountPath: folder + volume[0]})
	}
	pod.Containers = []corev1.Container{container}
	labels := map[string]string{"evenkeel.dev/canary": m.Name}
	return &appsv1.Deployment{ObjectMeta: childMeta(m, m.Name+"-evenkeel-canary"), Spec: appsv1.DeploymentSpec{
		Replicas: ptr.To[int32](1),
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Strategy: appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType},
		Template: corev1.PodTemplateSpec{ObjectMeta: podMeta(m, labels, map[string]string{}), Spec: pod},
	}}
}
