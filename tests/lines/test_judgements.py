import numpy as np
import pytest

from enose_daemon.lines import condition_of, find_error_codes

NAMES = {
    "temperature": "T|t|Temp|temp1|tempC|Tmp|airTemp|DHT22_Temperature|T degC|Température|Temp (°C)|T_in|环境温度|온도"
    "|gas_temp|chamber [℃]|Suhu|dew point",
    "humidity": "H|rh|RH%|R.H.|humd|Hmd|AH|relhum|Humidity (%)|H %rH|h (%)|Luftfeuchte|Humedad|湿度|Влажность",
    "pressure": "P|pres|Press.|prs|baro|P hPa|Luftdruck|Presión|BMP280 (Pa)|气压",
    None: "H2|H2S|Raw H2|T1|P 3|tea|tempeh|humulene|pre|MQ3|TGS2600|TVOC|G Ohms|MQ135_temp_corrected|Rs|R0|PM2.5|C|F|"
    "time|Pa|CO|NH3|Ethanol|t_ms|pH|PID|propane",
}


@pytest.mark.parametrize(("quantity", "names"), NAMES.items())
def test_a_condition_is_known_by_its_name(quantity, names):
    assert {name: found for name in names.split("|") if (found := condition_of(name)) != quantity} == {}


@pytest.mark.parametrize(
    ("name", "unit", "quantity"),
    [
        ("x", "°C", "temperature"),
        ("x", "*F", "temperature"),
        ("x", "%RH", "humidity"),
        ("O2", "%", None),
        ("x", "hPa", "pressure"),
        ("H", "ppm", None),
        ("T", "kΩ", None),
        ("S1", "K", None),
    ],
)
def test_a_unit_stands_above_the_name(name, unit, quantity):
    assert condition_of(name, unit) == quantity


def test_a_letter_in_an_alphabet_of_sensors_is_no_condition():
    assert condition_of("H", among=list("ABCDEFGH")) is None
    assert condition_of("H", among=list("THPG")) == "humidity"


@pytest.mark.parametrize("code", [65535, 4294967295, -200, -1, -999.9, 99999, -32768, 9.9e37, 2.0**32])
@pytest.mark.parametrize("share", [0.01, 0.8])
def test_a_code_far_from_a_channels_readings_is_found(code, share):
    random = np.random.default_rng(0)
    readings = np.rint(np.repeat([[2800.0, 900], [4100, 500]], 200, axis=0) + random.normal(0, 5, (400, 2)))
    codes = random.random(readings.shape) < share
    assert np.array_equal(find_error_codes(np.where(codes, code, readings)), codes)


@pytest.mark.parametrize(
    "readings",
    [
        [28000, 28010, 27990, 45000, 61000, 65535, 65535],
        [300, 301, 302, 999, 3000, 3001],
        [998, 998, 999, 998],
        [0, 0, -1, 0, 1],
        [-150, -170, -185, -195, -200],
        [500, 501, 1023, 0, 4095],
        [-1, -1, np.nan],
        [],
    ],
)
def test_a_value_that_a_sensor_reaches_by_itself_is_a_reading(readings):
    assert not find_error_codes(np.array(readings, float)).any()
