package main

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	authorityLifetime   = 3650 * 24 * time.Hour
	certificateLifetime = 90 * 24 * time.Hour
)

// adminTLS returns the admin server's authority, its published bundle and its certificate, all still empty.
func adminTLS(m *ManagedKafka) (authority *corev1.Secret, bundle *corev1.ConfigMap, certificate *corev1.Secret) {
	name := m.Name + "-admin-server"
	authority = &corev1.Secret{ObjectMeta: childMeta(m, name+"-ca"), Type: corev1.SecretTypeTLS}
	bundle = &corev1.ConfigMap{ObjectMeta: childMeta(m, name+"-ca")}
	certificate = &corev1.Secret{ObjectMeta: childMeta(m, "cert-"+name), Type: corev1.SecretTypeTLS}
	for _, child := range []client.Object{bundle, certificate} {
		child.GetAnnotations()["evenkeel.dev/outlives-owner"] = "true"
	}
	authority.Annotations[holdsData] = "true"
	seconds := int64(certificateLifetime.Seconds())
	certificate.Annotations["evenkeel.dev/issued-by"] = fmt.Sprintf("%s/%d/%d", authority.Name, seconds, seconds/3)
	return authority, bundle, certificate
}

// adminCertificate makes whichever of the three is missing, and returns the certificate. It renews nothing.
func (r *reconciler) adminCertificate(ctx context.Context, m *ManagedKafka) (string, error) {
	authority, bundle, certificate := adminTLS(m)
	err := r.issue(ctx, authority, nil, &x509.Certificate{
		Subject:  pkix.Name{CommonName: m.Namespace + "/" + authority.Name},
		NotAfter: time.Now().Add(authorityLifetime),
		KeyUsage: x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true,
	})
	if err != nil {
		return "", err
	}
	bundle.Data = map[string]string{"ca.crt": string(authority.Data["ca.crt"])}
	if _, err := r.ensure(ctx, bundle); err != nil {
		return "", err
	}
	host := m.Name + "-admin-server"
	err = r.issue(ctx, certificate, authority, &x509.Certificate{
		DNSNames:    []string{host, host + "." + m.Namespace + ".svc"},
		NotAfter:    time.Now().Add(certificateLifetime),
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
	return string(certificate.Data["tls.crt"]), err
}

// issue reads the Secret, or else makes it. With no authority, the certificate signs itself.
func (r *reconciler) issue(ctx context.Context, secret, authority *corev1.Secret, template *x509.Certificate) error {
	if err := r.Get(ctx, client.ObjectKeyFromObject(secret), secret); !apierrors.IsNotFound(err) {
		return err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template.NotBefore = time.Now()
	signer := tls.Certificate{Leaf: template, PrivateKey: key}
	if authority != nil {
		if signer, err = tls.X509KeyPair(authority.Data["tls.crt"], authority.Data["tls.key"]); err != nil {
			return err
		}
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	if err != nil {
		return err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	chain := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})
	secret.Data = map[string][]byte{
		"tls.crt": chain, "ca.crt": chain, "tls.key": pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}),
	}
	if authority != nil {
		secret.Data["ca.crt"] = authority.Data["ca.crt"]
	}
	return r.Create(ctx, secret)
}
