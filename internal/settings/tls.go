package settings

import "slices"

func init() {
	at := slices.IndexFunc(sections, func(s Section) bool { return s.Title == "Names" })
	sections = slices.Insert(sections, at, Section{"Encryption", []Setting{
		row("tls.ca", "TLSCA", path{}, "", "PEM file of the CAs that sign the peers' certificates; with the next two, it encrypts all UDP"),
		row("tls.cert", "TLSCert", path{}, "", "PEM file of this driver's certificate; all these files are read again when they change"),
		row("tls.key", "TLSKey", path{}, "", "PEM file of this driver's private key"),
		row("tls.allow", "TLSAllow", list{}, "", "The names that peers may have; by default any that a CA has signed"),
		row("tls.allow.file", "TLSAllowFile", path{}, "", "A file of more such names, one on each line"),
	}})
}
