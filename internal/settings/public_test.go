package settings_test

import (
	"reflect"
	"testing"

	"github.com/aeron/aeron/driver"
	public "github.com/aeron/aeron/driver/settings"
	"github.com/aeron/aeron/internal/settings"
)

func TestBothConfigsHaveTheSameFields(t *testing.T) {
	a, b := reflect.TypeFor[driver.Config](), reflect.TypeFor[settings.Config]()
	for from, to := range map[reflect.Type]reflect.Type{a: b, b: a} {
		for field := range from.Fields() {
			if other, ok := to.FieldByName(field.Name); !ok || !field.Type.ConvertibleTo(other.Type) {
				t.Errorf("%v needs the field %s %v, as in %v", to, field.Name, field.Type, from)
			}
		}
	}
}

func TestPublicConstantsAreTheTablesValues(t *testing.T) {
	for _, cfg := range []driver.Config{
		{ThreadingMode: driver.Dedicated, UnicastFlowControl: driver.MinFlowControl, MulticastFlowControl: driver.MaxFlowControl, CongestionControl: driver.Cubic, ReceiverGroup: driver.AlwaysGroup, Resolver: driver.TableResolver},
		{ThreadingMode: driver.Shared, MulticastFlowControl: driver.TaggedFlowControl, CongestionControl: driver.StaticWindow, ReceiverGroup: driver.NeverGroup, Resolver: driver.SystemResolver},
		{ThreadingMode: driver.SharedNetwork, ReceiverGroup: driver.InferGroup, Resolver: driver.GossipResolver, ResolverName: "a", ResolverInterface: "127.0.0.1:0"},
		{
			ThreadingMode: driver.Invoker, Interceptors: []driver.Interceptor{driver.RandomLossInterceptor, driver.FixedLossInterceptor, driver.MultiGapLossInterceptor},
			RandomLoss: &driver.RandomLoss{Rate: 0.5}, FixedLoss: &driver.FixedLoss{Length: 1}, MultiGapLoss: &driver.MultiGapLoss{TotalGaps: 1},
		},
	} {
		r, err := settings.Resolve(settings.Convert[settings.Config](cfg))
		if err != nil {
			t.Fatal(err)
		}
		resolved := reflect.ValueOf(settings.Convert[driver.Config](r.Config))
		for field, given := range reflect.ValueOf(cfg).Fields() {
			if got := resolved.FieldByName(field.Name); !given.IsZero() && !reflect.DeepEqual(got.Interface(), given.Interface()) {
				t.Errorf("%s is %v, but became %v", field.Name, given, got)
			}
		}
	}
}

// The documented ways to write a Config in text and with package settings stay valid.
func TestConfigWrittenWithNames(t *testing.T) {
	name := "tagged"
	cfg := public.Upstream()
	cfg.MulticastFlowControl, cfg.Interceptors, cfg.PublicationLinger = name, []string{"loss"}, public.Zero
	cfg.SenderIdle, cfg.RandomLoss = public.Idle{Name: "sleep-ms", Args: "2ms"}, &public.RandomLoss{Rate: 0.1}
	r, err := settings.Resolve(settings.Convert[settings.Config](cfg))
	if err != nil || r.TermLength != 16<<20 || r.SocketSndBuf != 0 || r.PublicationLinger != 0 || r.SenderIdle.Args != "2ms" || r.RandomLoss.Rate != 0.1 {
		t.Errorf("%+v, %v", r, err)
	}
}
