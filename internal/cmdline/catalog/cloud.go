package catalog

import (
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
)

// cloudTools manage infrastructure, hosted services and stored data.
var cloudTools = []entry{
	{
		names: "terraform tofu terragrunt", options: "- ! chdir= var= var-file= target= out= state= auto-approve destroy", traits: Far | HasVerbs,
		destroys: harms{{destroysInfra, "destroy|destroy-all|taint|force-unlock, run-all|run destroy, apply --destroy|--replace|--auto-approve, " +
			"run-all|run apply --destroy|--auto-approve, state rm|push, workspace delete"}},
	},
	{names: "pulumi", options: "! s|stack= C|cwd=", traits: Far | HasVerbs, spares: "--preview-only",
		destroys: harms{{destroysInfra, "destroy|down|dn, stack|env rm|remove, state delete|remove, up|update -y|--yes|--replace"}}},
	{names: "cdk cdktf sam serverless sls sst copilot amplify eb azd", traits: Far | manages, destroys: harms{{destroysInfra, "down"}}},
	{
		names: "aws", traits: Far, more: aws, spares: "~help, --generate-cli-skeleton, configure",
		options: "! profile= region= output= endpoint-url= query= debug no-cli-pager no-verify-ssl no-paginate no-sign-request",
		destroys: harms{
			{destroysStored, "s3 rm|rb, s3 sync --delete"},
			{destroysInfra, "_ delete|delete-*|terminate-*|purge-*|deregister-*|batch-delete-*|admin-delete-*|force-delete-*|destroy*|" +
				"schedule-key-deletion|disable-key|close-account|release-address|remove-account-*|leave-organization"},
		},
	},
	{
		names: "gcloud", traits: Far | manages, scripts: "command", more: remoteShell, spares: "config|components|topic", language: SQL, code: "sql ddl",
		options:  "! project= zone= region= format= filter= account= command= sql= ddl= q|quiet",
		destroys: harms{{destroysStored, "storage rsync --delete-unmatched-destination-objects"}, {destroysInfra, "... reset|remove-iam-policy-binding"}},
	},
	{names: "gsutil", options: "m q o= h= u=", traits: Far, destroys: harms{{destroysStored, "rm|rb, rsync -d !-n"}}},
	{
		names: "az", traits: Far | manages, scripts: "scripts command", more: remoteShell, spares: "extension|config|bicep",
		options:  "! n|name= g|resource-group= subscription= o|output= query= scripts= command=",
		destroys: harms{{destroysInfra, "deployment --mode=complete !~what-if !~validate, ... sync --delete-destination"}},
	},
	{names: "azcopy", destroys: harms{{destroysStored, "remove|rm, sync --delete-destination"}}},
	{
		names: "doctl hcloud linode-cli vultr-cli scw oci ibmcloud openstack aliyun civo exo railway render netlify vercel cf dokku " +
			"databricks stripe twilio ceph rbd rados radosgw-admin",
		traits: Far | manages, destroys: harms{{destroysInfra, "... rebuild|rmpool|bulk-delete, down"}}, spares: "config|context|plugin|plugins|auth",
	},
	{names: "nomad consul", options: "-", traits: Far | manages, destroys: harms{{destroysInfra, "... stop --purge, force-leave, snapshot restore"}}},
	{names: "vault bao", options: "-", traits: Far | manages, destroys: harms{{destroysStored, "secrets|auth|audit disable, lease|token revoke"}}},
	{names: "fly flyctl", options: "! a|app= C|command=", traits: Far | manages | Elsewhere, scripts: "C", destroys: harms{{destroysInfra, "secrets unset"}}},
	{
		names: "heroku", options: "! a|app= c|command=", traits: Far | manages, language: SQL, code: "c",
		destroys: harms{{destroysInfra, "config:unset|pg:backups:restore"}}, spares: "plugins*",
		sub: []entry{{names: "run", options: "+ a|app=", traits: Elsewhere, runs: asScript}},
	},
	{names: "firebase", traits: Far | manages, destroys: harms{{destroysInfra, "hosting:disable"}}},
	{names: "supabase", traits: Far | manages, destroys: harms{{destroysData, "db reset, stop --no-backup, secrets unset"}}},
	{names: "wrangler", options: "! command=", traits: Far | manages, language: SQL, code: "command"},
	{names: "ansible", options: "! m|module-name= a|args= i|inventory= u|user= e|extra-vars= l|limit= C|check private-key=", traits: Far | Elsewhere, keys: "private-key", spares: "-C, --list-hosts", more: ansible},
	{names: "ansible-playbook", options: "! C|check i|inventory= e|extra-vars= private-key=", keys: "private-key", spares: "-C|--syntax-check|--list-*", destroys: harms{{destroysByVerb, "~*destroy*.y*ml|*teardown*.y*ml"}}},
	{names: "salt salt-call salt-ssh", traits: Far | Elsewhere, more: salt, destroys: harms{{destroysInfra, "~file.remove|pkg.remove|pkg.purge|user.delete|system.reboot|system.poweroff|system.halt"}}},
	{names: "knife juju", traits: Far | manages, destroys: harms{{destroysInfra, "remove-*|kill-controller"}}},

	{names: "rclone", traits: Far, spares: "-n, config", destroys: harms{{destroysStored, "delete|deletefile|purge|sync|cleanup|dedupe|move|moveto"}}},
	{names: "s3cmd s4cmd s5cmd mc mcli b2", spares: "-n|--fake, alias", destroys: harms{{destroysStored, "rm|rb|del|delete-*, _ delete, sync|mirror --delete*|--remove"}}},
	{names: "hdfs hadoop", options: "-", destroys: harms{{destroysStored, "dfs|fs -rm|-rmr|-expunge, namenode -format"}}},
	{names: "restic borg kopia duplicity tarsnap pgbackrest barman", spares: "-n",
		destroys: harms{{destroysStored, "forget|prune|delete|rdelete|expire|stanza-delete|remove-*, snapshot delete|expire, key remove, recreate, --nuke"}}},
}

func remoteShell(c *call) {
	if c.Traits |= Elsewhere; c.Dashes >= 0 && c.matchAny("~ssh") != "" {
		c.runScript(strings.Join(getopt.Spec("+ "+sshOptions).Skim(c.Operands[c.Dashes:]).Operands, " "))
	}
}

// aws finds the commands and statements that some operations pass on.
func aws(c *call) {
	c.Traits |= Elsewhere
	switch c.operand(1) {
	case "execute-command":
		c.runScript(c.value("command"))
	case "send-command":
		_, list, _ := strings.Cut(c.value("parameters"), "commands")
		c.runScript(strings.NewReplacer(`","`, "\n", `", "`, "\n").Replace(strings.Trim(list, `=:[]{}"' `)))
	case "execute-statement", "start-query-execution":
		c.addCode(SQL, c.values("sql query-string statement"))
	}
}

func ansible(c *call) {
	module := c.value("m")
	module = module[strings.LastIndexByte(module, '.')+1:]
	switch {
	case c.rehearsal:
	case module == "" || oneOf(module, "shell command raw"):
		c.runScript(c.value("a"))
	case module == "reboot":
		c.harm("ansible -m reboot", stopsPrograms)
	case strings.Contains(c.value("a"), "state=absent"):
		c.harm("ansible state=absent", destroysInfra)
	}
}

func salt(c *call) {
	for i, word := range c.Operands {
		if oneOf(word, "cmd.run cmd.shell cmd.run_all") {
			c.runScript(c.operand(i + 1))
		}
	}
}
