"""The published equations of a .tir file, one point at a time, to hold hil against. It uses nothing of hil's.

Symbols are those of Pacejka, Tire and Vehicle Dynamics, chapter 4. MF 5.2 is MF 6.1 with the newer terms at
0, except where the code says otherwise. Slip angle and camber enter as given, without tan or sin.
"""

import re
from math import atan, copysign, cos, exp, hypot, pi, sin, tan
from pathlib import Path

# Invented tires. Each has every coefficient of its version, and no two of a file's values are the same.
TIR_FILES = {path.stem: path for path in sorted(Path(__file__).with_name("tire").glob("files/*.tir"))}

# For the one file that is in mm, kN, ms and kPa
TO_SI = {"UNLOADED_RADIUS": 1e-3, "FNOMIN": 1e3, "INFLPRES": 1e3, "NOMPRES": 1e3}
TO_SI |= {"LONGITUDINAL_STIFFNESS": 1e6, "LATERAL_STIFFNESS": 1e6}


class TirValues(dict):
    """What a file leaves out is 0, but 1 for a scale factor and 2 for PKY4."""

    def __getattr__(self, name):
        return self.get(name, 2 if name == "PKY4" else 1 if name.startswith("L") else 0)

    @property
    def is_mf6(self):
        return self.FITTYP in (61, 62)


def tir_values(path, **changes):
    text = path.read_text(errors="replace")
    pairs = re.findall(r"(?m)^ *(\w+)\s*= *([-+.\d][-+.\deE]*)", text)
    values = {name: float(value) for name, value in pairs}
    if "'mm'" in text:
        values |= {name: values[name] * factor for name, factor in TO_SI.items()}
    return TirValues(values | changes)


def angle(B, C, E, x):
    return C * atan(B * x - min(E, 1) * (B * x - atan(B * x)))


def sign(x):
    return copysign(1, x)


class TirPoint:
    def __init__(self, p, Fz, kappa, alpha, gamma, pressure=None):
        self.p, self.Fz, self.kappa, self.alpha, self.gamma = p, Fz, kappa, alpha, gamma
        self.pressure, self.Fz0 = pressure or p.INFLPRES or p.NOMPRES, p.LFZO * p.FNOMIN
        self.dfz = (Fz - self.Fz0) / self.Fz0
        self.dpi = (self.pressure - p.NOMPRES) / p.NOMPRES if p.is_mf6 else 0
        self.gamma_x, self.gamma_y, self.gamma_z = gamma * p.LGAX, gamma * p.LGAY, gamma * p.LGAZ

    def Kx(self):
        p, dfz, dpi = self.p, self.dfz, self.dpi
        by_pressure = 1 + p.PPX1 * dpi + p.PPX2 * dpi**2
        return self.Fz * (p.PKX1 + p.PKX2 * dfz) * exp(p.PKX3 * dfz) * by_pressure * p.LKX

    def Fx0(self):
        p, dfz, dpi = self.p, self.dfz, self.dpi
        x = self.kappa + (p.PHX1 + p.PHX2 * dfz) * p.LHX
        C = p.PCX1 * p.LCX
        mu = (p.PDX1 + p.PDX2 * dfz) * (1 + p.PPX3 * dpi + p.PPX4 * dpi**2) * (1 - p.PDX3 * self.gamma_x**2)
        D = mu * p.LMUX * self.Fz
        E = (p.PEX1 + p.PEX2 * dfz + p.PEX3 * dfz**2) * (1 - p.PEX4 * sign(x)) * p.LEX
        SV = self.Fz * (p.PVX1 + p.PVX2 * dfz) * p.LVX * p.LMUX
        return D * sin(angle(self.Kx() / (C * D), C, E, x)) + SV if D else SV

    def Ky(self):
        p, dpi, g = self.p, self.dpi, self.gamma_y
        load = self.Fz / self.Fz0 / ((p.PKY2 + p.PKY5 * g**2) * (1 + p.PPY2 * dpi))
        peak = p.PKY1 * self.Fz0 * (1 + p.PPY1 * dpi) * (1 - p.PKY3 * abs(g))
        return peak * sin(p.PKY4 * atan(load)) * p.LKY

    def Dy(self):
        p, dfz, dpi = self.p, self.dfz, self.dpi
        mu = (p.PDY1 + p.PDY2 * dfz) * (1 + p.PPY3 * dpi + p.PPY4 * dpi**2) * (1 - p.PDY3 * self.gamma_y**2)
        return mu * p.LMUY * self.Fz

    def SHy_SVy(self):
        p, dfz, g = self.p, self.dfz, self.gamma_y
        SVyg = self.Fz * (p.PVY3 + p.PVY4 * dfz) * g * p.LKYC * p.LMUY
        Kyg = self.Fz * (p.PKY6 + p.PKY7 * dfz) * (1 + p.PPY5 * self.dpi) * p.LKYC
        SHyg = (Kyg * g - SVyg) / self.Ky() if p.is_mf6 else p.PHY3 * g * p.LKYC
        SVy0 = self.Fz * (p.PVY1 + p.PVY2 * dfz) * p.LVY * p.LMUY
        return (p.PHY1 + p.PHY2 * dfz) * p.LHY + SHyg, SVy0 + SVyg

    def Fy0(self):
        p, g, (SH, SV) = self.p, self.gamma_y, self.SHy_SVy()
        x = self.alpha + SH
        C, D = p.PCY1 * p.LCY, self.Dy()
        E = (p.PEY1 + p.PEY2 * self.dfz) * (1 + p.PEY5 * g**2 - (p.PEY3 + p.PEY4 * g) * sign(x)) * p.LEY
        return D * sin(angle(self.Ky() / (C * D), C, E, x)) + SV

    def Gxa(self):
        p = self.p
        B = (p.RBX1 + p.RBX3 * self.gamma**2) * cos(atan(p.RBX2 * self.kappa)) * p.LXAL
        E, SH = p.REX1 + p.REX2 * self.dfz, p.RHX1
        return cos(angle(B, p.RCX1, E, self.alpha + SH)) / cos(angle(B, p.RCX1, E, SH))

    def Gyk(self):
        p = self.p
        B = (p.RBY1 + p.RBY4 * self.gamma**2) * cos(atan(p.RBY2 * (self.alpha - p.RBY3))) * p.LYKA
        E, SH = p.REY1 + p.REY2 * self.dfz, p.RHY1 + p.RHY2 * self.dfz
        return cos(angle(B, p.RCY1, E, self.kappa + SH)) / cos(angle(B, p.RCY1, E, SH))

    def SVyk(self):
        p = self.p
        D = self.Dy() * (p.RVY1 + p.RVY2 * self.dfz + p.RVY3 * self.gamma) * cos(atan(p.RVY4 * self.alpha))
        return D * sin(p.RVY5 * atan(p.RVY6 * self.kappa)) * p.LVYKA

    def Fx(self):
        return self.Gxa() * self.Fx0()

    def Fy(self):
        return self.Gyk() * self.Fy0() + self.SVyk()

    def equivalent(self, alpha):
        return atan(hypot(tan(alpha), self.Kx() / self.Ky() * self.kappa)) * sign(alpha)

    def trail(self):
        """D is over FNOMIN without LFZO, as in the TNO solver."""
        p, dfz, g = self.p, self.dfz, self.gamma_z
        x = self.alpha + p.QHZ1 + p.QHZ2 * dfz + (p.QHZ3 + p.QHZ4 * dfz) * g
        B = (p.QBZ1 + p.QBZ2 * dfz + p.QBZ3 * dfz**2) * (1 + p.QBZ4 * g + p.QBZ5 * abs(g)) * p.LKY / p.LMUY
        C = p.QCZ1
        D = (p.QDZ1 + p.QDZ2 * dfz) * (1 - p.PPZ1 * self.dpi) * (1 + p.QDZ3 * g + p.QDZ4 * g**2)
        D *= self.Fz * p.UNLOADED_RADIUS / p.FNOMIN * p.LTR
        E = (p.QEZ1 + p.QEZ2 * dfz + p.QEZ3 * dfz**2) * (1 + (p.QEZ4 + p.QEZ5 * g) * 2 / pi * atan(B * C * x))
        return D * cos(angle(B, C, E, self.equivalent(x))) * cos(self.alpha)

    def Mzr(self):
        p, dfz, g, (SHy, SVy) = self.p, self.dfz, self.gamma_z, self.SHy_SVy()
        x = self.alpha + SHy + SVy / self.Ky()
        B = p.QBZ9 * p.LKY / p.LMUY + p.QBZ10 * self.Ky() / self.Dy()
        by_camber = (p.QDZ8 + p.QDZ9 * dfz) * (1 + p.PPZ2 * self.dpi) + (p.QDZ10 + p.QDZ11 * dfz) * abs(g)
        D = self.Fz * p.UNLOADED_RADIUS * ((p.QDZ6 + p.QDZ7 * dfz) * p.LRES + by_camber * g * p.LKZC) * p.LMUY
        return D * cos(atan(B * self.equivalent(x))) * cos(self.alpha)

    def Mz(self):
        p, Fx, Fy = self.p, self.Fx(), self.Fy()
        upright = TirPoint(p, self.Fz, self.kappa, self.alpha, 0, self.pressure)
        trailing = self.Gyk() * (upright if p.is_mf6 else self).Fy0()
        s = p.SSZ1 + p.SSZ2 * Fy / p.FNOMIN + (p.SSZ3 + p.SSZ4 * self.dfz) * self.gamma
        return -self.trail() * trailing + self.Mzr() + s * p.UNLOADED_RADIUS * p.LS * Fx

    def Mx(self):
        p, g, Fy = self.p, self.gamma, self.Fy()
        load, side = self.Fz / p.FNOMIN, Fy / p.FNOMIN
        arm = p.QSX1 * p.LVMX - p.QSX2 * g * (1 + p.PPMX1 * self.dpi) + p.QSX3 * side
        wave = sin(p.QSX7 * g + p.QSX8 * atan(p.QSX9 * side))
        arm += p.QSX4 * cos(p.QSX5 * atan((p.QSX6 * load) ** 2)) * wave
        arm += p.QSX10 * atan(p.QSX11 * load) * g - p.QSX12 * g * abs(g)
        return p.UNLOADED_RADIUS * p.LMX * (self.Fz * arm + Fy * (p.QSX13 + p.QSX14 * abs(g)))

    def My(self, speed=None):
        p = self.p
        load, v = self.Fz / p.FNOMIN, speed / p.LONGVL if speed else 1
        share = p.QSY1 + p.QSY2 * self.Fx() / p.FNOMIN + p.QSY3 * abs(v) + p.QSY4 * v**4
        if not p.is_mf6:
            return -p.UNLOADED_RADIUS * self.Fz * share * p.LMY
        share += (p.QSY5 + p.QSY6 * load) * self.gamma**2
        share *= load**p.QSY7 * (self.pressure / p.NOMPRES) ** p.QSY8
        return -p.UNLOADED_RADIUS * p.FNOMIN * share * p.LMY

    def relaxation(self):
        """The lengths along and across."""
        p, dfz, dpi, R0 = self.p, self.dfz, self.dpi, self.p.UNLOADED_RADIUS
        if p.is_mf6:
            cx = p.LONGITUDINAL_STIFFNESS * (1 + p.PCFX1 * dfz + p.PCFX2 * dfz**2) * (1 + p.PCFX3 * dpi)
            cy = p.LATERAL_STIFFNESS * (1 + p.PCFY1 * dfz + p.PCFY2 * dfz**2) * (1 + p.PCFY3 * dpi)
            return abs(self.Kx() / cx), abs(self.Ky() / cy)
        along = self.Fz * (p.PTX1 + p.PTX2 * dfz) * exp(-p.PTX3 * dfz) * R0 / p.FNOMIN * p.LSGKP
        across = p.PTY1 * sin(2 * atan(self.Fz / (p.PTY2 * self.Fz0))) * (1 - p.PKY3 * abs(self.gamma))
        return along, across * R0 * p.LFZO * p.LSGAL
