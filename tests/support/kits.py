"""A stand-in for the GF180MCU kit: generic textbook devices, under the kit's names and folders.

None of its figures is the foundry's. It lets every step run where the kit is absent.
"""

from pathlib import Path

PELGROM = 10e-9  # V·m, of one transistor's threshold

_CORNERS = {"typical": (0, 0), "ff": (-1, -1), "ss": (1, 1), "fs": (-1, 1), "sf": (1, -1)}
_PASSIVES = {"typical": 1, "ff": 0.8, "ss": 1.2}
_TRANSISTOR = """
.model {kind} {kind} level=54 version=4.5 toxe=15n ndep=1e17 k1=0.8 k2=0 u0={mobility}
+ vth0={threshold:g} pclm=0.5 pdiblc1=0 pdiblc2=0 pscbe2=0 dvt0=0 eta0=0 k3=0 nfactor=1
.subckt {name} d g s b w=1u l=1u ad=0 as=0 pd=0 ps=0 m=1 par=1
.param sigma='{pelgrom}/sqrt(w*l*par)'
.param error=agauss(0,sigma,1)
m0 d g s b {kind} w=w l=l ad=ad as=as pd=pd ps=ps m=m delvto='error*sw_stat_mismatch'
.ends
"""


def stand_in(root: Path) -> Path:
    """Write the kit into a folder, which then serves as `--pdk`."""
    sections = {
        corner: "".join(
            _TRANSISTOR.format(name=name, kind=kind, mobility=u0, threshold=volts, pelgrom=PELGROM)
            for name, kind, u0, volts in (
                ("nfet_06v0", "nmos", 0.05, 0.7 + 0.1 * n),
                ("pfet_06v0", "pmos", 0.015, -0.8 - 0.1 * p),
            )
        )
        for corner, (n, p) in _CORNERS.items()
    }
    for corner, factor in _PASSIVES.items():
        sections[f"res_{corner}"] = (
            ".subckt ppolyf_u_3k a b body r_width=1u r_length=1u\n"
            f"r0 a b '{3000 * factor}*r_length/r_width'\n.ends"
        )
        sections[f"mimcap_{corner}"] = f".param farads={2e-3 * factor}"
    sections["cap_mim"] = (
        ".subckt cap_mim_2f0fF a b c_width=1u c_length=1u\nc0 a b 'farads*c_width*c_length'\n.ends"
    )
    folder = root / "gf180mcuD" / "libs.tech" / "ngspice"
    folder.mkdir(parents=True)
    (folder / "design.ngspice").write_text(".param sw_stat_global=1 sw_stat_mismatch=1\n")
    text = "".join(f".lib {name}\n{body}\n.endl\n" for name, body in sections.items())
    (folder / "sm141064.ngspice").write_text(text)
    return root
