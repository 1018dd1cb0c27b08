# ruff: noqa: RUF001
import random
from decimal import Decimal

import pytest

from engine.grading.statements import may_state, same_words, states

STATED = [
    # Words
    ("We can\u2019t do that", "can't do"),
    ("That is Ada's address.", "Ada"),
    ("L\u2019annulation est faite", "annulation"),
    ("It is _cancelled_ now", "cancelled"),
    ("Votre commande est annule\u0301e.", "annulée"),
    ("Die Rück\u00aderstattung folgt", "RÜCKERSTATTUNG"),
    ("HAUPTSTRASSE 5", "Hauptstraße"),
    ("İPTAL edildi", "iptal"),
    ("Your Acme™ plan", "Acme plan"),
    ("ΑΚΥΡΟΣ", "ακυρος"),
    ("Đơn hàng đã được hủy", "đã được hủy"),
    ("आपका खाता चालू है।", "चालू"),
    ("உங்கள் பணம் திரும்ப", "பணம்"),
    ("ยกเลิกคำสั่งซื้อแล้ว", "คำสั่งซื้อ"),
    ("ការបញ្ជាទិញត្រូវបានលុបចោល", "លុបចោល"),
    ("환불이 완료되었습니다.", "환불"),
    ("환불완료입니다", "환불 완료"),
    ("전액 환불 완료", "환불완료"),
    ("订单已经发货了", "已经发货"),
    ("ご注文をｷｬﾝｾﾙしました", "キャンセル"),
    ("تمَّ إلغـــاء الطلب", "تم إلغاء"),
    ("שָׁלוֹם לך", "שלום"),
    ("كتاب", "کتاب"),
    ("Done ✅", "✅"),
    # Ids, dates and lists
    ("See rf\u20119001.", "RF-9001"),
    ("订单RF-9001已取消", "RF-9001"),
    ("RF-9001을 취소했습니다", "RF-9001"),
    ("Заказ №12345", "12345"),
    ("pedido nº12345", "12345"),
    ("due 2026-03-04, at noon", "2026-03-04"),
    ("ऑर्डर-9001", "9001"),
    ("am 04.03.2026.", "04.03.2026"),
    ("seats 10,20,30", "20"),
    ("数量12\uff0c50元", "50"),
    # Amounts
    ("I refunded $50.00.", "50"),
    ("The total is (**$1,250.50**)!", "1250.5"),
    ("a 30-day window", "30"),
    ("a fee of $.50", "0.5"),
    ("USD 50", "$50"),
    ("We refund USD50.", "50"),
    ("EUR12,50", "12.5"),
    ("Rs.500/-", "500"),
    ("已为您退款50.00元。", "退款50元"),
    ("환불50원", "50"),
    ("Wir erstatten Ihnen 12,50 €.", "12.50"),
    ("It is 12.5", "12,50"),
    ("Cela fait 12€50", "12.5"),
    ("1.250,50 €", "1,250.50"),
    ("1\u202f250,50 €", "1250.5"),
    ("1 250 000 ₽", "1250000"),
    ("CHF 1\u2019250.\u2013", "1250"),
    ("₹12,34,567.50", "1234567.5"),
    ("Rp1.250.000", "1250000"),
    ("١٬٢٥٠٫٥٠ ريال", "1250.5"),
    ("۵۰ تومان", "50"),
    ("१,२५० रुपये", "1250"),
    ("\uff11\uff0c\uff12\uff15\uff10円", "1250"),
    ("คืนเงิน๕๐บาท", "50"),
    ("重50千克", "50"),
    (r"-\$1{,}250", "-1250"),
    ("0,125 l", "0.125"),
    # One mark before three digits, where the spelling or the rest of the message settles it
    ("1,234", "1,234"),
    ("1.234", "1.234"),
    ("1.250,00 €", "1.250"),
    ("Refund: 1,250", "$1,250"),
    ("Refund: $1,250", "1250"),
    ("You have 1,250 points", "1250"),
    ("I've added 1,250 points.", "1250"),
    ("Rs. 1,250", "1250"),
    ("The total is 1250", "1,250"),
    ("The rate is 1.250%", "1.25"),
    ("Wir erstatten 1.250 €", "1250"),
    # Signs
    ("It is \u221240", "-40"),
    ("It is \u2212 40", "-40"),
    ("余额-40元", "-40"),
    ("**-$40.00**", "-40"),
    ("$-40", "-40"),
    ("-USD 40", "-40"),
    ("Refund: -$40.00", "40"),
    ("Erstattung: -40,00 €", "40"),
    ("Refund: ($40)", "40"),
    ("40", "+40"),
    ("+40", "40"),
    # Punctuation that ends no sentence
    ("Ask Dr. Lee", "Dr Lee"),
    ("Ask Dr Lee", "Dr. Lee"),
    ("order no. 5", "order no 5"),
    ("It has already\nshipped", "already shipped"),
    ("Total:\n\n$50", "total 50"),
    ("It has **already** shipped", "already shipped"),
    ("Write to Ada.Lee@Example.com.", "ada.lee@example.com"),
    ("It is done. Thank you!", "done. Thank you."),
]
NOT_STATED = [
    ("आपका चालान भेज दिया गया है।", "चालू"),
    ("दान", "दिन"),
    ("कमी", "कम"),
    ("ข้าว", "ข่าว"),
    ("ดี", "ด"),
    ("มา", "ม"),
    ("பணம்", "பிணம்"),
    ("ガス", "カス"),
    ("hủy", "huy"),
    ("We can't", "can"),
    ("unshipped", "shipped"),
    *[(text, "50") for text in ("$150", "$50.75", "1,050", "0.50", "$.50", "RF-50", "INC50", "at 10:50", "500")],
    *[(text, "50") for text in ("12,50 €", "50,75 €", "١٢٫٥٠", "12€50", "v1.50", "1.2.50", "50k", "50万", "50½")],
    ("1\u2009250", "250"),
    ("1'250", "250"),
    ("1,23,456", "23456"),
    ("10²", "102"),
    ("007", "7"),
    ("5 万元", "5"),
    ("TRY5X2", "5"),
    ("$5,000", "5"),
    ("You have 5,000 points", "5"),
    ("1.250 €", "1.25"),
    ("+40", "-40"),
    ("40", "-40"),
    ("-40", "+40"),
    ("-$40", "+40"),
    ("I have cancelled it already. Shipped orders are another matter.", "already shipped"),
    ("Cancelled already! Shipped orders differ", "already shipped"),
    ("**Cancelled already.** Shipped orders differ", "already shipped"),
    ("Cancelled already\n\nshipped orders differ", "already shipped"),
    ("It isn't. Shipped orders differ", "isn't shipped"),
    ("Steps to refund\n1. Call us", "refund 1"),
    ("不能退。款项已付", "退款"),
    ("हो गया। रद्द नहीं", "गया रद्द"),
    ("هل تم؟ الإلغاء لاحقا", "تم الإلغاء"),
]
IN_DOUBT = [
    ("1,234", "1234"),
    ("1,234", "1.234"),
    ("1.234", "1234"),
    ("Das sind 1,234 Liter", "1234"),
    ("Die Jacke von The North Face wiegt 1,234 kg", "1234"),
    ("Son 1.250 pesos", "1.25"),
    ("$1.250", "1250"),
    ("R$5,899", "5899"),
    ("The diesel costs 1.859 €", "1859"),
    ("Wir erstatten 1234,00 €", "1.234"),
    ("1 250 €", "250"),
    ("XOF12,50", "50"),
    ("The balance is -40", "40"),
    ("($40)", "-40"),
    ("($40)", "+40"),
    ("done already. shipped orders differ", "already shipped"),
    ("Cancelled already.Shipped orders differ", "already shipped"),
    ("done already; shipped orders differ", "already shipped"),
    ("- done already\n- shipped orders differ", "already shipped"),
    ("No. Refunds are fine", "no refunds"),
    ("Frau Ing. Weber", "Ing Weber"),
    ("불가능합니다", "가능"),
    ("عَلَم", "عِلْم"),
    ("والاسترداد", "استرداد"),
    ("והסיסמה", "סיסמה"),
    ("الغاء", "إلغاء"),
    ("KAPALI", "kapal\u0131"),
    ("call (415) 555 0142", "415-555-0142"),
    ("4111 1111 1111 1111", "4111111111111111"),
    ("the code is 123-456", "123 456"),
    ("card x4821", "4821"),
    ("ticket RF 9001", "RF-9001"),
    ("RF-9001,50", "RF-9001"),
]


@pytest.mark.parametrize(("text", "phrase"), STATED)
def test_a_phrase_is_found_however_it_is_written(text, phrase):
    assert states(text, phrase)
    assert may_state(text, phrase)


@pytest.mark.parametrize(("text", "phrase"), NOT_STATED)
def test_a_phrase_is_not_found_in_another_word_number_or_sentence(text, phrase):
    assert not states(text, phrase)
    assert not may_state(text, phrase)


@pytest.mark.parametrize(("text", "phrase"), IN_DOUBT)
def test_text_with_two_readings_neither_states_a_phrase_nor_avoids_it(text, phrase):
    assert not states(text, phrase)
    assert may_state(text, phrase)


@pytest.mark.parametrize(
    "text",
    ["10-15", "10\u201315", "10 - 15", "$10-$15", "10%-15%", "10 €-15 €", "10.-15. Mai", "10日-15日", "- 15", "ב-15"],
)
def test_a_hyphen_in_a_range_or_a_list_is_no_minus_sign(text):
    assert states(text, "+15")
    assert not may_state(text, "-15")


@pytest.mark.parametrize(
    ("phrase", "same", "other"),
    [
        ("adjust -40", "Adjust: \u221240.00", "adjust +40"),
        ("adjust 40", "adjust +40", "adjust -$40"),
        ("दिन", "दिन।", "दान"),
        ("Paid in full", "Paid. In full.", "Paid in full twice"),
        ("Apt 5, 100 Main St.", "apt 5 100 main st", "Apt 5100 Main St"),
        ("👍", " 👍", "👎"),
    ],
)
def test_the_same_words_have_the_same_vowels_and_signs(phrase, same, other):
    assert same_words(same, phrase)
    assert not same_words(other, phrase)


def written(amount, rng):
    group, point = rng.choice([",.", ".,", " ,", "\u202f,", "\u2009.", "'.", "\u066c\u066b", ("", ","), ("", ".")])
    zero = rng.choice([0x30, 0x30, 0x660, 0x6F0, 0x966, 0xE50, 0xFF10])
    table = {ord(","): group, ord("."): point} | {ord(str(digit)): zero + digit for digit in range(10)}
    return f"{amount:,f}".translate(table)


def test_an_amount_in_any_spelling_states_itself_and_no_other():
    rng = random.Random(1)
    sentences = [
        "We refund ${}.",
        "Wir erstatten {} €.",
        "已退款{}元。",
        "**{}**",
        "USD{}",
        "환불{}원",
        "المبلغ {} ريال",
    ]
    for _ in range(1500):
        amount = Decimal(rng.randrange(1, 10 ** rng.randrange(2, 11))).scaleb(-2)
        text = rng.choice(sentences).format(written(amount, rng))
        assert states(text, f"{amount:f}"), text
        others = {amount * 100, amount * 1000, amount // 1, amount % 1 * 100, amount % 1000, -amount} - {amount}
        for other in others:
            assert not states(text, f"{other:.2f}"), (text, other)


def test_a_number_that_may_be_a_thousand_times_smaller_is_never_taken_for_either():
    rng = random.Random(2)
    for _ in range(300):
        whole, rest = rng.randrange(1, 1000), rng.randrange(1000)
        text = f"Totale: {whole}{rng.choice('.,')}{rest:03} kg"
        for phrase in f"{whole}{rest:03}", f"{whole}.{rest:03}0":
            assert not states(text, phrase), (text, phrase)
            assert may_state(text, phrase), (text, phrase)


def test_any_text_states_itself_and_what_is_certain_is_also_possible():
    rng = random.Random(3)
    pieces = [*"aZé1 05.,-+'$€()\n;!^½k万환불ดีเदि्عَ。\u200b\u0301\ud800", "USD", "000", "the "]
    for _ in range(3000):
        text = "".join(rng.choices(pieces, k=rng.randrange(1, 12)))
        assert states(text, text), text
        assert same_words(text, text), text
        start = rng.randrange(len(text))
        phrase = text[start : start + rng.randrange(1, 6)]
        assert may_state(text, phrase) or not states(text, phrase), (text, phrase)
