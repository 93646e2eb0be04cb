package catalog

import (
	"slices"
	"strings"
)

const (
	dockerOptions  = "! H|host= context= config= l|log-level= namespace= connection= url="
	composeOptions = "! f|file= p|project-name= profile= env-file= project-directory= v|volumes V|renew-anon-volumes"
	kubectlOptions = "! n|namespace= context= cluster= user= kubeconfig= s|server= as= token= c|container= l|selector= f|filename= o|output="
	// In these, every other option takes a value.
	runOptions = "+ ! = d|detach i|interactive t|tty T|no-TTY|no-tty rm privileged init read-only P|publish-all q|quiet no-healthcheck " +
		"oom-kill-disable sig-proxy no-deps build service-ports use-aliases remove-orphans quiet-pull replace rmi latest help dry-run v|volume="
)

var containerTools = []entry{
	{
		names: "docker podman nerdctl finch", options: dockerOptions + " f|force", traits: Far | HasVerbs, inspects: "ps|images|logs|inspect|info|stats|version, _ ls|df|inspect", sub: dockerVerbs,
		destroys: harms{
			{destroysInfra, "rm|rmi|kill, _ prune, volume|image|network|secret|config|service|stack|node|pod|machine|plugin rm|remove|down, " +
				"pod kill, system|machine reset, swarm leave"},
		},
		spares: "search|help|pull|push|build|tag",
	},
	{names: "docker-compose podman-compose", options: composeOptions, traits: Far, sub: composeVerbs, destroys: composeHarms},
	{names: "crictl ctr buildah skopeo crane regctl oras", traits: manages, destroys: harms{{destroysInfra, "rmp"}}},
	{
		names: "kubectl oc k3s microk8s", options: kubectlOptions, traits: Far | HasVerbs, keys: "kubeconfig", sub: kubectlVerbs,
		destroys: harms{{destroysInfra, "delete|drain|reset, kubectl delete|drain, adm drain|prune, replace|apply --force, apply --prune, " +
			"scale --replicas=0, config delete-*, taint ~*:noexecute"}},
	},
	{names: "helm", options: "! n|namespace= kube-context= kubeconfig=", traits: Far | HasVerbs, keys: "kubeconfig", destroys: harms{{destroysInfra, "uninstall|delete|del|un, upgrade|rollback --force"}}},
	{names: "helmfile skaffold tilt kapp flux argocd argo velero istioctl linkerd tkn kn rancher", traits: manages,
		destroys: harms{{destroysInfra, "down, app sync --prune|--force"}}, spares: "repo|context"},
	{names: "kind minikube k3d kops eksctl talosctl kubeadm colima limactl", traits: manages, destroys: harms{{destroysInfra, "reset|factory-reset"}},
		sub: []entry{{names: "ssh", options: "+ n|node= p|profile=", traits: Elsewhere, runs: asScript}}},
	{names: "lxc incus multipass", traits: manages, destroys: harms{{destroysInfra, "restore|rebuild"}},
		sub: []entry{{names: "exec", traits: Elsewhere, runs: wordsAfterDashes}}},
	{names: "lxc-destroy virt-sysprep", destroys: harms{{destroysInfra, always}}},
	{names: "lxc-attach distrobox", traits: Elsewhere, runs: wordsAfterDashes, destroys: harms{{destroysInfra, "rm"}}},
	{names: "wsl", options: "+ d|distribution= u|user= e|exec", traits: Elsewhere, runs: wordsAfter(0), destroys: harms{{destroysInfra, "--unregister"}}},
	{names: "vagrant", destroys: harms{{destroysInfra, "destroy, box remove|prune, snapshot delete|restore"}},
		sub: []entry{{names: "ssh", options: "c|command=", traits: Elsewhere, scripts: "c"}}},
	{names: "virsh", options: "c|connect=", destroys: harms{{destroysInfra, "destroy|undefine|*-delete|*-destroy|*-undefine|vol-wipe|snapshot-revert"}}},
	{names: "vboxmanage", destroys: harms{{destroysInfra, "unregistervm|closemedium --delete*, snapshot _ delete|restore"}}},
	{names: "qm pct machinectl", traits: manages},
	{names: "adb", options: "s=", destroys: harms{{destroysInfra, "uninstall"}}, sub: []entry{{names: "shell", options: "+", traits: Elsewhere, runs: asScript}}},
}

var dockerVerbs = []entry{
	{names: "run create exec", options: runOptions, traits: Elsewhere, runs: wordsAfter(1), more: containerRun},
	{names: "unshare", options: "+", runs: wordsAfter(0)},
	{names: "compose", options: composeOptions, sub: composeVerbs, destroys: composeHarms},
	{names: "container", destroys: harms{{destroysInfra, "rm|remove|kill|prune"}}, sub: composeVerbs},
}

var composeVerbs = []entry{{names: "run exec create", options: runOptions, traits: Elsewhere, runs: wordsAfter(1), more: containerRun}}

var composeHarms = harms{{destroysInfra, "down -v|--rmi, rm, kill, up -V"}}

func containerRun(c *call) {
	if c.givenOption("--privileged") != "" {
		c.harm(c.name+" --privileged", "it gives a container the machine")
	}
	program := c.value("entrypoint")
	if program != "" && len(c.Runs) > 0 {
		c.Runs[0].Argv = slices.Concat([]string{program}, c.Runs[0].Argv)
	}
	if slices.ContainsFunc(c.values("v mount"), func(volume string) bool { return fits("*:*/tmp*|*=*/tmp*", volume) }) {
		c.Traits |= SharesTemp
	}
}

var kubectlVerbs = []entry{
	{names: "exec run debug", options: kubectlOptions, traits: Elsewhere, keys: "kubeconfig", runs: wordsAfterDashes, more: kubectlExec},
	{names: "rsh", options: "+ " + kubectlOptions, traits: Elsewhere, runs: wordsAfter(1)},
}

// kubectlExec also knows the older form, which has no "--".
func kubectlExec(c *call) {
	if c.Dashes < 0 && strings.HasSuffix(c.name, "exec") {
		c.run(c.operandsFrom(1))
	}
}
