//go:build e2e

package nodesettings

import (
	"context"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/ingot/ingot/internal/input/clusterfile"
	"github.com/ingot/ingot/internal/lab/kubetest"
)

// issuer is an OIDC provider that has only what the API server asks for.
type issuer struct {
	*httptest.Server
	key *rsa.PrivateKey
}

func newIssuer(t *testing.T) issuer {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// One document serves for its description and for its keys.
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"issuer": "https://%s", "jwks_uri": "https://%[1]s/keys", "keys": [{"kty": "RSA", "alg": "RS256", "e": "AQAB", "n": %q}]}`,
			r.Host, base64.RawURLEncoding.EncodeToString(key.N.Bytes()))
	}))
	t.Cleanup(server.Close)
	return issuer{server, key}
}

func (i issuer) token(t *testing.T, audience, site string) string {
	encode := base64.RawURLEncoding.EncodeToString
	claims := fmt.Appendf(nil, `{"iss": %q, "aud": %q, "exp": %d, "sub": "1", "nick": "ops", "teams": ["admins"], "site": %q}`,
		i.URL, audience, time.Now().Add(time.Hour).Unix(), site)
	signed := encode([]byte(`{"alg": "RS256"}`)) + "." + encode(claims)
	digest := sha256.Sum256([]byte(signed))
	signature, err := rsa.SignPKCS1v15(nil, i.key, crypto.SHA256, digest[:])
	must(t, err)
	return signed + "." + encode(signature)
}

const oidcFile = `apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: Cluster
metadata: {name: edge}
spec:
  kubernetesVersion: "1.34"
  identityProviderRefs: [{kind: OIDCConfig, name: sso}]
  controlPlaneConfiguration: {apiServerExtraArgs: {oidc-ca-file: %q}}
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: OIDCConfig
metadata: {name: sso}
spec:
  issuerUrl: %s
  clientId: edge
  usernameClaim: nick
  usernamePrefix: "sso:"
  groupsClaim: teams
  groupsPrefix: "team:"
  requiredClaims: [{claim: site, value: north}]
`

func TestATokenOfTheFilesIssuerSignsIn(t *testing.T) {
	sso, dir := newIssuer(t), t.TempDir()
	must(t, os.WriteFile(dir+"/ca.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: sso.Certificate().Raw}), 0o600))
	must(t, os.WriteFile(dir+"/cluster.yaml", fmt.Appendf(nil, oidcFile, dir+"/ca.pem", sso.URL), 0o600))
	// What the file lacks is of no matter to the API server's flags.
	file, _ := clusterfile.ReadFile(dir + "/cluster.yaml")
	n := node{spec: &bootstrapv1.KubeadmConfigSpec{}}
	n.addAPIServer(file.ControlPlane)
	var flags []string
	for _, arg := range n.spec.ClusterConfiguration.APIServer.ExtraArgs {
		if !strings.HasPrefix(arg.Name, "audit-") {
			flags = append(flags, "--"+arg.Name+"="+*arg.Value)
		}
	}
	server := kubetest.Start(t, flags...)
	signIn := func(token string) authenticationv1.UserInfo {
		review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}
		review, err := server.AuthenticationV1().TokenReviews().Create(t.Context(), review, metav1.CreateOptions{})
		must(t, err)
		return review.Status.User
	}
	var user authenticationv1.UserInfo
	server.Await("a token to be taken", func(context.Context) bool {
		user = signIn(sso.token(t, "edge", "north"))
		return user.Username != ""
	})
	if user.Username != "sso:ops" || !slices.Contains(user.Groups, "team:admins") {
		t.Errorf("got %+v", user)
	}
	for _, token := range []string{sso.token(t, "other", "north"), sso.token(t, "edge", "south")} {
		if user := signIn(token); user.Username != "" {
			t.Errorf("a token for another client or site signs in as %s", user.Username)
		}
	}
}
