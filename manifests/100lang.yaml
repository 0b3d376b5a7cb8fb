# The default corpus of slurm/prepare.sh: web text in 101 languages, and English paired with 80 of them.
# Both sets are fetched from the Hugging Face hub and keep their own licences.

mono:
  # mC4, without its romanised subsets. Each record is a web page in the field `text`.
  - dataset: allenai/c4
    max_examples: 1000000
    configs: [
      af, am, ar, az, be, bg, bn, ca, ceb, co, cs, cy, da, de, el, en, eo, es, et, eu, fa, fi, fil, fr, fy, ga, gd,
      gl, gu, ha, haw, hi, hmn, ht, hu, hy, id, ig, is, it, iw, ja, jv, ka, kk, km, kn, ko, ku, ky, la, lb, lo, lt,
      lv, mg, mi, mk, ml, mn, mr, ms, mt, my, ne, nl, no, ny, pa, pl, ps, pt, ro, ru, sd, si, sk, sl, sm, sn, so,
      sq, sr, st, su, sv, sw, ta, te, tg, th, tr, uk, ur, uz, vi, xh, yi, yo, zh, zu
    ]

parallel:
  # OPUS-100, for the languages above. Serbian is left out, since its subset does not say which script it is in.
  - dataset: Helsinki-NLP/opus-100
    configs: [
      af-en, am-en, ar-en, az-en, be-en, bg-en, bn-en, ca-en, cs-en, cy-en, da-en, de-en, el-en, en-eo, en-es,
      en-et, en-eu, en-fa, en-fi, en-fr, en-fy, en-ga, en-gd, en-gl, en-gu, en-ha, en-he, en-hi, en-hu, en-hy,
      en-id, en-ig, en-is, en-it, en-ja, en-ka, en-kk, en-km, en-kn, en-ko, en-ku, en-ky, en-lt, en-lv, en-mg,
      en-mk, en-ml, en-mn, en-mr, en-ms, en-mt, en-my, en-ne, en-nl, en-no, en-pa, en-pl, en-ps, en-pt, en-ro,
      en-ru, en-si, en-sk, en-sl, en-sq, en-sv, en-ta, en-te, en-tg, en-th, en-tr, en-uk, en-ur, en-uz, en-vi,
      en-xh, en-yi, en-yo, en-zh, en-zu
    ]

test:
  # Kept out of training, so that scores on OPUS-100's test split mean something. Three pairs have none.
  - dataset: Helsinki-NLP/opus-100
    split: test
    configs: [
      af-en, am-en, ar-en, az-en, be-en, bg-en, bn-en, ca-en, cs-en, cy-en, da-en, de-en, el-en, en-eo, en-es,
      en-et, en-eu, en-fa, en-fi, en-fr, en-fy, en-ga, en-gd, en-gl, en-gu, en-ha, en-he, en-hi, en-hu, en-id,
      en-ig, en-is, en-it, en-ja, en-ka, en-kk, en-km, en-kn, en-ko, en-ku, en-ky, en-lt, en-lv, en-mg, en-mk,
      en-ml, en-mr, en-ms, en-mt, en-my, en-ne, en-nl, en-no, en-pa, en-pl, en-ps, en-pt, en-ro, en-ru, en-si,
      en-sk, en-sl, en-sq, en-sv, en-ta, en-te, en-tg, en-th, en-tr, en-uk, en-ur, en-uz, en-vi, en-xh, en-yi,
      en-zh, en-zu
    ]
